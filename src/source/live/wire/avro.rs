//! Avro as JSON. The library's own conversion loses the scale of decimals and the unit of times.

use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::schema::{NamesRef, ResolvedSchema};
use apache_avro::types::Value;
use apache_avro::{Schema as Type, util};
use num_bigint::BigInt;
use serde::ser::{Error as _, Serialize, Serializer};

use super::{Cause, json};
use crate::event::{DAY, Time};
use crate::kafka::Imports;
use crate::source::cell::Cell;
use crate::source::limits::{DEEPEST_NESTING, LARGEST_DECODED};

/// Writing a number's digits takes time by the square of its length. No finite `f64` needs more.
const MOST_DECIMAL_BITS: u64 = 1024;

/// The most levels of type definitions, with references inlined. Dropping a schema recurses through all of them.
const MAX_SCHEMA_DEPTH: usize = 1000;

type Reading<'a> = (GenericDatumReader<'a>, ResolvedSchema<'a>);

self_cell::self_cell!(
    pub struct Schema {
        owner: Type,
        #[covariant]
        dependent: Reading,
    }
);

impl Schema {
    pub fn parse(text: &str, imports: &Imports) -> Result<Self, Cause> {
        util::max_allocation_bytes(LARGEST_DECODED);
        // The library counts a union and a reference as a level each.
        util::max_decode_recursion_depth(3 * (DEEPEST_NESTING + 1));
        let (mut root, imported) = Type::parse_str_with_list(text, imports.iter().map(|(_, text)| text))?;
        root.denormalize(&imported)?;
        if measure_depth(&root) > MAX_SCHEMA_DEPTH {
            return Err(format!("it has over {MAX_SCHEMA_DEPTH} levels of nesting, which is the limit").into());
        }
        Self::try_new(root, |root| Ok((GenericDatumReader::builder(root).build()?, ResolvedSchema::new(root)?)))
    }

    pub fn to_json(&self, mut body: &[u8]) -> Result<Vec<u8>, Cause> {
        let (reader, resolved) = self.borrow_dependent();
        let value = reader.read_value(&mut body)?;
        if !body.is_empty() {
            return Err(format!("{} bytes are left over", body.len()).into());
        }
        let mut json = Vec::new();
        let typed = Typed { value: &value, of: self.borrow_owner(), names: resolved.get_names() };
        typed.serialize(&mut json::create_serializer(&mut json))?;
        Ok(json)
    }
}

fn measure_depth(schema: &Type) -> usize {
    1 + match schema {
        Type::Record(record) => record.fields.iter().map(|field| measure_depth(&field.schema)).max().unwrap_or(0),
        Type::Union(union) => union.variants().iter().map(measure_depth).max().unwrap_or(0),
        Type::Array(array) => measure_depth(&array.items),
        Type::Map(map) => measure_depth(&map.types),
        _ => 0,
    }
}

struct Typed<'a> {
    value: &'a Value,
    of: &'a Type,
    names: &'a NamesRef<'a>,
}

impl Serialize for Typed<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let typed = |value, of| Typed { value, of, names: self.names };
        match (self.value, self.of) {
            (value, Type::Ref { name }) => {
                typed(value, self.names.get(name).ok_or_else(|| S::Error::custom(format!("no type {name}")))?)
                    .serialize(out)
            }
            (Value::Union(index, value), Type::Union(union)) => {
                typed(value, &union.variants()[*index as usize]).serialize(out)
            }
            // A field that has been renamed still answers to its old name.
            (Value::Record(values), Type::Record(record)) => {
                out.collect_map(values.iter().zip(&record.fields).flat_map(|((name, value), field)| {
                    [name].into_iter().chain(&field.aliases).map(move |name| (name, typed(value, &field.schema)))
                }))
            }
            (Value::Map(values), Type::Map(map)) => {
                out.collect_map(values.iter().map(|(key, value)| (key, typed(value, &map.types))))
            }
            (Value::Array(values), Type::Array(array)) => {
                out.collect_seq(values.iter().map(|value| typed(value, &array.items)))
            }
            (Value::Decimal(unscaled), Type::Decimal(decimal)) => match (BigInt::from(unscaled.clone()), decimal.scale)
            {
                (digits, _) if digits.bits() > MOST_DECIMAL_BITS => out.serialize_str("a decimal out of range"),
                (digits, 0) => out.collect_str(&digits),
                (digits, scale) => out.collect_str(&format_args!("{digits}e-{scale}")),
            },
            (&Value::Date(days), _) => moment(i64::from(days).saturating_mul(DAY), false, out),
            (&Value::TimestampMillis(count), _) => moment(count.saturating_mul(1000), true, out),
            (&Value::TimestampMicros(count), _) => moment(count, true, out),
            (&Value::TimestampNanos(count), _) => moment(count.div_euclid(1000), true, out),
            (&Value::LocalTimestampMillis(count), _) => moment(count.saturating_mul(1000), false, out),
            (&Value::LocalTimestampMicros(count), _) => moment(count, false, out),
            (&Value::LocalTimestampNanos(count), _) => moment(count.div_euclid(1000), false, out),
            (Value::Float(number), _) if number.is_finite() => number.serialize(out),
            (Value::Double(number), _) if number.is_finite() => number.serialize(out),
            // JSON would make a null of it, and so an amount of 0.
            (Value::Float(_) | Value::Double(_), _) => out.serialize_str("NaN"),
            (Value::String(text), _) => text.serialize(out),
            (other, _) => serde_json::Value::try_from(other.clone()).map_err(S::Error::custom)?.serialize(out),
        }
    }
}

fn moment<S: Serializer>(moment: Time, is_zoned: bool, out: S) -> Result<S::Ok, S::Error> {
    out.collect_str(&if is_zoned { Cell::Time(moment) } else { Cell::LocalTime(moment) })
}
