//! A JSON serializer that enforces the limits on size and nesting while it writes.

use std::io::{self, Write};

use serde_json::Serializer;
use serde_json::ser::Formatter;

use crate::source::limits::{DEEPEST_NESTING, LARGEST_DECODED};

/// Returns a serializer that appends to `output`.
pub fn create_serializer(output: &mut Vec<u8>) -> Serializer<impl Write, impl Formatter> {
    Serializer::with_formatter(SizeLimitedWriter(output), DepthLimitedFormatter { depth: 0 })
}

struct SizeLimitedWriter<'a>(&'a mut Vec<u8>);

impl Write for SizeLimitedWriter<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > LARGEST_DECODED {
            return Err(io::Error::other(format!(
                "it decodes to over {} MiB, which is the limit",
                LARGEST_DECODED >> 20
            )));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Bounds the recursion through `google.protobuf.Any`, whose payload is decoded only during serialization and with a
/// new recursion limit each time.
struct DepthLimitedFormatter {
    /// The number of open objects.
    depth: usize,
}

/// Above the decoders' own recursion limits. The JSON reader applies the exact limit afterwards.
const MAX_OBJECT_DEPTH: usize = 2 * DEEPEST_NESTING;

impl Formatter for DepthLimitedFormatter {
    fn begin_object<W: ?Sized + Write>(&mut self, writer: &mut W) -> io::Result<()> {
        self.depth += 1;
        if self.depth > MAX_OBJECT_DEPTH {
            return Err(io::Error::other(format!("over {DEEPEST_NESTING} levels of nesting, which is the limit")));
        }
        writer.write_all(b"{")
    }

    fn end_object<W: ?Sized + Write>(&mut self, writer: &mut W) -> io::Result<()> {
        self.depth -= 1;
        writer.write_all(b"}")
    }
}
