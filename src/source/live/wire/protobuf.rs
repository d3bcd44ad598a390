//! Protobuf as JSON, by its standard mapping.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use prost_reflect::prost::Message as _;
use prost_reflect::prost::encoding::decode_varint;
use prost_reflect::prost_types::FileDescriptorProto;
use prost_reflect::{DynamicMessage, FileDescriptor, MessageDescriptor, SerializeOptions};
use protox::file::{ChainFileResolver, File, FileResolver, GoogleFileResolver};

use super::{Cause, json, protobuf_options};
use crate::kafka::Imports;

/// What the schema's own file is called among those that it imports.
const ROOT: &str = "registered.proto";

pub struct Schema(FileDescriptor);

impl Schema {
    pub fn parse(text: String, mut imports: Imports) -> Result<Self, Cause> {
        imports.push((ROOT.into(), text));
        let mut resolver = ChainFileResolver::new();
        resolver.add(GoogleFileResolver::new());
        resolver.add(Files(imports));
        let pool = protox::Compiler::with_file_resolver(resolver).open_file(ROOT)?.descriptor_pool();
        Ok(Self(pool.get_file_by_name(ROOT).ok_or("it is empty")?))
    }

    pub fn to_json(&self, mut body: &[u8]) -> Result<Vec<u8>, Cause> {
        let message = DynamicMessage::decode(self.message_type(&mut body)?, body)?;
        // A label of 0 is not sent at all.
        let options = SerializeOptions::new().use_proto_field_name(true).skip_default_fields(false);
        let mut json = Vec::new();
        message.serialize_with_options(&mut json::create_serializer(&mut json), &options)?;
        Ok(json)
    }

    /// Takes the list of indexes that leads to the message's type. An empty list stands for the file's first.
    fn message_type(&self, body: &mut &[u8]) -> Result<MessageDescriptor, Cause> {
        const ABSENT: &str = "it names a type that the schema lacks";
        // The numbers are in zigzag form, and never negative.
        let mut next = || decode_varint(body).map(|number| (number / 2) as usize);
        let count = next()?;
        let mut found = self.0.messages().nth(if count == 0 { 0 } else { next()? }).ok_or(ABSENT)?;
        for _ in 1..count {
            let inner = found.child_messages().nth(next()?);
            found = inner.ok_or(ABSENT)?;
        }
        Ok(found)
    }
}

struct Files(Imports);

impl FileResolver for Files {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let (_, text) =
            self.0.iter().find(|(own, _)| own == name).ok_or_else(|| protox::Error::file_not_found(name))?;
        parse_file(name, text).map_err(|cause| protox::Error::new(cause.to_string()))
    }
}

/// A registry holds a schema as source, or as the compiled form in Base64 that some clients send.
fn parse_file(name: &str, text: &str) -> Result<File, Cause> {
    let file = match BASE64_STANDARD.decode(text) {
        Ok(compiled) => {
            FileDescriptorProto { name: Some(name.into()), ..FileDescriptorProto::decode(&compiled[..])? }.into()
        }
        Err(_) => File::from_source(name, text)?,
    };
    match file.file_descriptor_proto().syntax.as_deref() {
        None | Some("proto2" | "proto3") => protobuf_options::check_nesting(file.file_descriptor_proto())?,
        Some(syntax) => return Err(format!("its syntax is {syntax:?}; only proto2 and proto3 are supported").into()),
    }
    Ok(file)
}
