//! Schemas and messages on which the Avro and Protobuf libraries panic or recurse without limit.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use prost_reflect::prost::Message;
use prost_reflect::prost::encoding::encode_varint;
use prost_reflect::prost_types::{DescriptorProto, FileDescriptorProto};
use serde_json::{Value, json};

use super::Deployment;
use super::mock_registry::{MockRegistry, PLAIN_EDGE, assert_rejected_alone, frame_message};
use crate::support::assert_says;

/// The first message type, with "a" in field 1 and "b" in field 2.
const PROTOBUF_EDGE: &[u8] = b"\0\x0a\x01a\x12\x01b";
const EDGE_DEFINITION: &str = "message Edge { optional string src = 1; optional string dst = 2; }";

/// Serves `schemas[0]` as schema 1. Each schema refers to the next, under the name `INDEX.proto`.
fn start_registry(language: &'static str, schemas: Vec<String>) -> MockRegistry {
    MockRegistry::start(move |path| {
        let index = match path.strip_prefix("/subjects/") {
            Some(rest) => rest.split('/').next()?.parse().ok()?,
            None => (path == "/schemas/ids/1").then_some(0)?,
        };
        let reference =
            |next: usize| json!({ "name": format!("{next}.proto"), "subject": next.to_string(), "version": 1 });
        let references = Vec::from_iter((index + 1 < schemas.len()).then(|| reference(index + 1)));
        Some((200, json!({ "schemaType": language, "schema": schemas[index], "references": references })))
    })
}

#[track_caller]
fn assert_rejected(language: &'static str, schemas: Vec<String>, body: &[u8], expected_phrases: &[&str]) {
    let rejection = assert_rejected_alone(&start_registry(language, schemas).format_options(), frame_message(1, body));
    assert_says(&json!([rejection["cause"], rejection["detail"]]).to_string(), expected_phrases);
}

#[track_caller]
fn assert_protobuf_edge_is_read(schemas: Vec<String>) {
    let (deployment, registry) = (Deployment::new(1), start_registry("PROTOBUF", schemas));
    deployment.edges.send_bytes([frame_message(1, PROTOBUF_EDGE)]);
    assert_says(&deployment.catch_up(&registry.format_options()), &["Events    1 ", "Rejected  0"]);
}

fn encode_descriptor(file: &FileDescriptorProto) -> String {
    BASE64_STANDARD.encode(file.encode_to_vec())
}

/// A map entry without key and value fields. It compiles, and prost-reflect panics when it decodes an entry.
fn build_invalid_map_schema() -> String {
    "message Edge { repeated Entry src = 1; message Entry { option map_entry = true; } }".into()
}

/// A schema that sets `option`, where `(tree)` is a custom option of a recursive type.
fn build_schema_with_option(option: &str) -> String {
    format!(
        r#"import "google/protobuf/descriptor.proto"; {EDGE_DEFINITION}
        message Tree {{ optional Tree child = 1; optional string text = 2; }}
        extend google.protobuf.FileOptions {{ optional Tree tree = 50000; }}
        option {option};"#
    )
}

fn build_avro_record(name: &str, fields: impl IntoIterator<Item = Value>) -> Value {
    json!({ "type": "record", "name": name, "fields": Vec::from_iter(fields) })
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn protobuf_edition_in_descriptor_form_is_rejected() {
    let message_type = vec![DescriptorProto { name: Some("Edge".into()), ..Default::default() }];
    let file = FileDescriptorProto { syntax: Some("editions".into()), message_type, ..Default::default() };
    assert_rejected(
        "PROTOBUF",
        vec![encode_descriptor(&file)],
        PROTOBUF_EDGE,
        &["no_schema", "only proto2 and proto3"],
    );
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn protobuf_edition_in_source_form_is_rejected() {
    let source = r#"edition = "2023"; message Edge { string src = 1; string dst = 2; }"#;
    assert_rejected("PROTOBUF", vec![source.into()], PROTOBUF_EDGE, &["no_schema", "edition"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn panic_in_schema_compilation_rejects_the_message() {
    // apache-avro files the reference under its inner name, and then expects it under the outer one.
    let reference = json!({ "name": "Outer", "type": build_avro_record("Inner", []) });
    assert_rejected("AVRO", vec!["\"null\"".into(), reference.to_string()], b"", &["no_schema", "panicked"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn panic_in_message_decoding_rejects_the_message() {
    assert_rejected("PROTOBUF", vec![build_invalid_map_schema()], PROTOBUF_EDGE, &["broken_message", "panicked"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn panic_in_message_decoding_does_not_stop_a_follower() {
    let deployment = Deployment { processes: 2, ..Deployment::new(2) };
    let registry = start_registry("PROTOBUF", vec![build_invalid_map_schema()]);
    let messages = [frame_message(1, PROTOBUF_EDGE), PLAIN_EDGE.into()].map(|bytes| String::from_utf8(bytes).unwrap());
    deployment.edges.send_to(messages.map(|message| (1, message)));
    assert_says(&deployment.catch_up(&registry.format_options()), &["Events    1 ", "Rejected  1"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn deeply_nested_protobuf_any_is_rejected() {
    const TYPE_URL_FIELD: &[u8] = b"\x0a\x27type.googleapis.com/google.protobuf.Any";
    let source = r#"import "google/protobuf/any.proto"; message Edge { optional google.protobuf.Any extra = 2; }"#;
    // Each level is a type URL and then the header of field 2, which holds all the levels after it.
    let (mut levels, mut length) = (Vec::new(), 0);
    for _ in 0..15_000 {
        let mut header = vec![0x12];
        encode_varint(length as u64, &mut header);
        length += TYPE_URL_FIELD.len() + header.len();
        levels.extend([header, TYPE_URL_FIELD.into()]);
    }
    // The outermost level is the `Edge`, which follows the index of its type.
    *levels.last_mut().unwrap() = vec![0];
    levels.reverse();
    assert_rejected("PROTOBUF", vec![source.into()], &levels.concat(), &["broken_message", "levels of nesting"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn deeply_nested_protobuf_definitions_are_rejected() {
    let source = "message M {".repeat(20_000) + &"}".repeat(20_000);
    assert_rejected("PROTOBUF", vec![source], PROTOBUF_EDGE, &["no_schema", "recursion limit"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn deeply_nested_protobuf_option_name_is_rejected() {
    let source = build_schema_with_option(&format!("(tree){}.text = 'x'", ".child".repeat(50_000)));
    assert_rejected("PROTOBUF", vec![source], PROTOBUF_EDGE, &["no_schema", "levels of nesting"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn deeply_nested_protobuf_option_value_in_descriptor_form_is_rejected() {
    let file = protox::file::File::from_source("edge.proto", &build_schema_with_option("(tree) = {}")).unwrap();
    let mut file = FileDescriptorProto::from(file);
    // The closing brackets in the comment and in the string must not offset the opening one.
    let value = "child < # >\n text: '\\'>' ".repeat(50_000) + &">".repeat(50_000);
    file.options.as_mut().unwrap().uninterpreted_option[0].aggregate_value = Some(value);
    let descriptor = encode_descriptor(&file);
    assert_rejected("PROTOBUF", vec![descriptor], PROTOBUF_EDGE, &["no_schema", "levels of nesting"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn brackets_in_a_protobuf_option_string_are_not_nesting() {
    let brackets = "{<".repeat(100);
    let source = build_schema_with_option(&format!("(tree) = {{ child {{ text: '{brackets}' }} }}"));
    assert_protobuf_edge_is_read(vec![source]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn longest_chain_of_protobuf_imports_is_compiled() {
    let mut schemas = Vec::from_iter((1..=1000).map(|next| format!("import \"{next}.proto\";")));
    schemas[0] += EDGE_DEFINITION;
    schemas.push("message Last {}".into());
    assert_protobuf_edge_is_read(schemas);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn deep_chain_of_avro_references_is_rejected() {
    let build_link = |index: usize| {
        let next = if index == 200 { "null".into() } else { format!("R{}", index + 1) };
        let nested = (0..100).fold(json!(next), |items, _| json!({ "type": "array", "items": items }));
        build_avro_record(&format!("R{index}"), [json!({ "name": "next", "type": nested })]).to_string()
    };
    assert_rejected("AVRO", (0..=200).map(build_link).collect(), b"\0", &["no_schema", "levels of nesting"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn deep_chain_of_named_avro_types_with_an_invalid_default_is_rejected() {
    // The error message about the default inlines every type of the chain.
    let build_field = |index: usize| {
        let previous =
            index.checked_sub(1).map(|previous| json!({ "name": "previous", "type": format!("R{previous}") }));
        json!({ "name": format!("field{index}"), "type": build_avro_record(&format!("R{index}"), previous) })
    };
    let fields = (0..3000).map(build_field).chain([json!({ "name": "last", "type": "R2999", "default": 1 })]);
    assert_rejected("AVRO", vec![build_avro_record("Root", fields).to_string()], b"", &["no_schema", "default"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn schema_whose_compiler_stack_exceeds_the_memory_limit_is_rejected() {
    assert_rejected("AVRO", vec!["[".repeat(500_000)], b"", &["no_schema", "compiler cannot start"]);
}
