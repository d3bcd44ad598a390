//! Messages in Confluent's wire format. Each is turned into JSON, and read from there as any other.

mod avro;
mod fetcher;
mod json;
mod panics;
mod protobuf;
mod protobuf_options;

use std::collections::hash_map::Entry;
use std::{io, thread};

use foldhash::HashMap;

use self::fetcher::{FetchResult, SchemaFetcher};
use self::panics::catch_panic;
use crate::kafka::{Error, Imports, MAGIC, Registered, Registry};
use crate::rejection::{Fault, Flaw};

/// The compiler thread's stack is this size, which covers the longest chain of Protobuf imports,
/// plus [`STACK_BYTES_PER_BRACKET`] for each `{` and `[` in the schema.
const BASE_STACK_BYTES: usize = 16 << 20;
/// The Avro parser follows named types recursively, so only the number of brackets bounds its depth.
const STACK_BYTES_PER_BRACKET: usize = 8 << 10;

/// What a message turned out to be.
#[derive(Default)]
pub enum Unwrapped {
    /// It is not in the wire format.
    #[default]
    Plain,
    Json(Vec<u8>),
    Unusable(Fault),
}

enum Schema {
    Avro(avro::Schema),
    Protobuf(protobuf::Schema),
    Json,
}

/// The schemas that a topic's messages have named so far.
pub struct Schemas {
    fetcher: Option<SchemaFetcher>,
    known: HashMap<u32, Result<Schema, String>>,
}

impl Schemas {
    pub fn new(registry: Option<Registry>) -> Self {
        Self { fetcher: registry.map(SchemaFetcher::new), known: HashMap::default() }
    }

    /// The languages of the schemas, such as `Avro`.
    pub fn languages(&self) -> impl Iterator<Item = &'static str> {
        self.known.values().flatten().map(|schema| match schema {
            Schema::Avro(_) => "Avro",
            Schema::Protobuf(_) => "Protobuf",
            Schema::Json => "JSON with a schema",
        })
    }

    /// `None` until the registry answers.
    #[inline]
    pub fn unwrap(&mut self, payload: &[u8]) -> Result<Option<Unwrapped>, Error> {
        let [MAGIC, a, b, c, d, body @ ..] = payload else {
            self.fetcher.iter_mut().for_each(SchemaFetcher::count_resolved_message);
            return Ok(Some(Unwrapped::Plain));
        };
        let id = u32::from_be_bytes([*a, *b, *c, *d]);
        let lacking = |why: &str| {
            Ok(Some(Unwrapped::Unusable(Flaw::NoSchema.because(format_args!("it names schema {id}, {why}")))))
        };
        let Some(fetcher) = &mut self.fetcher else { return lacking("so it needs --schema-registry") };
        let schema = match self.known.entry(id) {
            Entry::Occupied(entry) => {
                fetcher.count_resolved_message();
                entry.into_mut()
            }
            Entry::Vacant(entry) => match fetcher.fetch_schema(id)? {
                FetchResult::Found(schema, imports) => match compile_in_thread(schema, imports) {
                    Ok(compiled) => entry.insert(compiled),
                    // A shortage of threads or memory may end, so the failure is not kept in `known`.
                    Err(cause) => {
                        return lacking(fetcher.cache_failure(id, format!("whose compiler cannot start: {cause}")));
                    }
                },
                FetchResult::Failed(reason) => return lacking(&reason),
                FetchResult::Pending => return Ok(None),
            },
        };
        let json = match schema {
            Ok(Schema::Avro(schema)) => catch_panic(|| schema.to_json(body)),
            Ok(Schema::Protobuf(schema)) => catch_panic(|| schema.to_json(body)),
            Ok(Schema::Json) => Ok(body.to_vec()),
            Err(cause) => return lacking(&format!("which cannot be used: {cause}")),
        };
        let broken =
            |cause| Flaw::BrokenMessage.because(format_args!("it cannot be read by its schema, {id}: {cause}"));
        Ok(Some(json.map_or_else(|cause| Unwrapped::Unusable(broken(cause)), Unwrapped::Json)))
    }
}

type Cause = Box<dyn std::error::Error>;

/// Compiles on a stack that is sized for the schema, because a stack overflow cannot be caught.
fn compile_in_thread(root: Registered, imports: Imports) -> io::Result<Result<Schema, String>> {
    let texts = imports.iter().map(|(_, text)| text).chain([&root.schema]);
    let bracket_count: usize = texts.map(|text| text.matches(['{', '[']).count()).sum();
    let compiler = thread::Builder::new()
        .name("schema-compiler".into())
        .stack_size(BASE_STACK_BYTES + bracket_count * STACK_BYTES_PER_BRACKET)
        .spawn(|| catch_panic(|| compile_schema(root, imports)).map_err(|cause| cause.to_string()))?;
    Ok(compiler.join().expect("panics are caught in the thread"))
}

fn compile_schema(Registered { schema, language, .. }: Registered, imports: Imports) -> Result<Schema, Cause> {
    match language.as_deref().unwrap_or("AVRO") {
        "AVRO" => avro::Schema::parse(&schema, &imports).map(Schema::Avro),
        "PROTOBUF" => protobuf::Schema::parse(schema, imports).map(Schema::Protobuf),
        "JSON" => Ok(Schema::Json),
        other => Err(format!("{other} is not Avro, Protobuf or JSON").into()),
    }
}
