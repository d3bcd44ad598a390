//! Limits the nesting of a Protobuf schema's options. The compiler limits that of definitions, but recurses through
//! an option's name and value without a limit.

use prost_reflect::prost_types::{FileDescriptorProto, UninterpretedOption};
use prost_reflect::{DynamicMessage, ReflectMessage, Value};

use super::Cause;
use crate::source::limits::DEEPEST_NESTING;

/// Checks every option in `file`, which must not have been linked yet.
pub fn check_nesting(file: &FileDescriptorProto) -> Result<(), Cause> {
    check_options_in(&file.transcode_to_dynamic())
}

fn check_options_in(message: &DynamicMessage) -> Result<(), Cause> {
    if message.descriptor().full_name() == "google.protobuf.UninterpretedOption" {
        let option: UninterpretedOption = message.transcode_to()?;
        if option.name.len() + measure_depth(option.aggregate_value()) > DEEPEST_NESTING {
            return Err(format!("an option has over {DEEPEST_NESTING} levels of nesting, which is the limit").into());
        }
    }
    let values = message.fields().flat_map(|(_, value)| value.as_list().unwrap_or(std::slice::from_ref(value)));
    values.filter_map(Value::as_message).try_for_each(check_options_in)
}

/// Returns the greatest depth of messages in `value`, which is in Protobuf's text format.
fn measure_depth(value: &str) -> usize {
    let (mut bytes, mut depth, mut max_depth) = (value.bytes(), 0_usize, 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'{' | b'<' => {
                depth += 1;
                max_depth = max_depth.max(depth);
            }
            b'}' | b'>' => depth = depth.saturating_sub(1),
            b'#' => while bytes.next().is_some_and(|next| next != b'\n') {},
            b'"' | b'\'' => {
                while let Some(next) = bytes.next().filter(|&next| next != byte) {
                    if next == b'\\' {
                        bytes.next();
                    }
                }
            }
            _ => {}
        }
    }
    max_depth
}
