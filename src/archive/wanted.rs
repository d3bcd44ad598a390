//! What a search of a table looks for.

use std::collections::BTreeSet;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;

use crate::party::Party;
use crate::sink::tables::{kind_column, parties_in};

/// The rows that a search wants.
#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    /// Those in which a text column has a value.
    Value(&'a str, &'a str),
    /// Those that have a party in one of some columns of ids.
    Party(&'a [&'a str], Party<'a>),
    /// The events whose senders used a thing. No filter covers their lists, so any piece may hold one.
    Use(Party<'a>),
}

impl Wanted<'_> {
    /// The columns that tell.
    pub(super) fn columns(self) -> Vec<String> {
        match self {
            Self::Value(column, _) => vec![column.into()],
            Self::Party(columns, _) => columns.iter().flat_map(|&ids| [ids.into(), kind_column(ids)]).collect(),
            Self::Use(_) => vec!["shared".into()],
        }
    }

    /// Their places in a batch.
    pub(super) fn among(self, batch: &RecordBatch) -> Vec<u32> {
        match self {
            Self::Value(column, value) => places(batch[column].as_string::<i32>().iter().map(|it| it == Some(value))),
            Self::Party(columns, party) => {
                let rows = columns.iter().flat_map(|ids| places(parties_in(batch, ids).map(|it| it == party)));
                BTreeSet::from_iter(rows).into_iter().collect()
            }
            Self::Use(Party { kind, id }) => {
                let Some(lists) = batch.column_by_name("shared").map(AsArray::as_list::<i32>) else {
                    return Vec::new();
                };
                let (things, thing) = (lists.values().as_string::<i32>(), format!("{kind}:{id}"));
                let has_thing = |ends: &[i32]| (ends[0]..ends[1]).any(|index| things.value(index as usize) == thing);
                places(lists.offsets().windows(2).map(has_thing))
            }
        }
    }
}

fn places(flags: impl Iterator<Item = bool>) -> Vec<u32> {
    (0..).zip(flags).filter_map(|(place, flag)| flag.then_some(place)).collect()
}
