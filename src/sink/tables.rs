//! The columns of every record that is written. `schemas/` describes them for users.

use std::mem;
use std::sync::{Arc, LazyLock};

use arrow_array::builder::{ListBuilder, StringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, Float32Array, Float64Array, Int8Array, Int64Array, ListArray, RecordBatch,
    StringArray, StructArray, TimestampMicrosecondArray,
};
use arrow_buffer::{Buffer, OffsetBuffer};
use arrow_schema::Field;

use super::TableName;
use crate::alert::{Alert, Transaction};
use crate::engine::{Results, Scores, StoredModel, SupportChange, TransactionScores, VALUE_NAMES};
use crate::event::Events;
use crate::party::{ACCOUNT, Party};
use crate::rejection::Rejection;
use crate::text::Texts;

/// Rows for each table, in the order of [`TableName::ALL`].
pub type All = [RecordBatch; TableName::ALL.len()];

/// The rows that results and rejections add to each table.
pub fn all(mut results: Results, rejected: &[Rejection]) -> All {
    static EMPTY: LazyLock<All> = LazyLock::new(|| TableName::ALL.map(|name| rows(name, &mut Results::default(), &[])));
    let Results { scores, alerts, transactions, events, support, models, .. } = &results;
    let counts = [
        scores.len(),
        alerts.len(),
        rejected.len(),
        transactions.tick.len(),
        events.len(),
        support.len(),
        models.len(),
    ];
    TableName::ALL.map(|name| match counts[name as usize] {
        0 => EMPTY[name as usize].clone(),
        _ => rows(name, &mut results, rejected),
    })
}

fn rows(table: TableName, results: &mut Results, rejected: &[Rejection]) -> RecordBatch {
    match table {
        TableName::Scores => scores(mem::take(&mut results.scores)),
        TableName::Alerts => alerts(&results.alerts),
        TableName::Rejected => rejections(rejected),
        TableName::Transactions => transactions(mem::take(&mut results.transactions)),
        TableName::Events => applied(&results.events).build(),
        TableName::Support => support(&results.support),
        TableName::Models => models(&results.models),
    }
}

/// The rows of `scores/`, of `final.parquet` and of the scores topic.
pub fn scores(scores: Scores) -> RecordBatch {
    let (node, kind) = parties(scores.node);
    let mut table = Table::default()
        .with("tick", counts(scores.tick))
        .with("timestamp", times(scores.timestamp))
        .with("node", node)
        .with("kind", kind)
        .with("score", Arc::new(Float32Array::from(scores.score)))
        .with("score_kind", texts(scores.score_kind.iter().map(|kind| kind.name()).collect()))
        .with("cause", texts(scores.cause.iter().map(|cause| cause.name()).collect()))
        .with("event_id", texts(scores.event_id))
        .with("labelled", Arc::new(BooleanArray::from(scores.labelled)))
        .with("support_version", counts(scores.support_version));
    for (name, values) in VALUE_NAMES.iter().zip(scores.values) {
        table = table.with(name, Arc::new(Float64Array::from(values)));
    }
    for (name, ranks) in VALUE_NAMES.iter().zip(scores.ranks) {
        table = table.with(&format!("{name}_rank"), Arc::new(Float32Array::from(ranks)));
    }
    table.build()
}

/// The rows of `alerts/` and of the alerts topic.
pub fn alerts(alerts: &[Alert]) -> RecordBatch {
    let text = |field: fn(&Alert) -> &str| texts(alerts.iter().map(field).collect());
    let count = |field: fn(&Alert) -> u64| counts(alerts.iter().map(field).collect());
    let float = |field: fn(&Alert) -> f32| Arc::new(Float32Array::from_iter_values(alerts.iter().map(field)));
    let floats = |items: Vec<&f32>| Arc::new(Float32Array::from_iter_values(items.into_iter().copied())) as ArrayRef;
    Table::default()
        .with("alert_id", text(|alert| &alert.alert_id))
        .with("tick", count(|alert| alert.tick))
        .with("timestamp", times(alerts.iter().map(|alert| alert.timestamp).collect::<Vec<_>>()))
        .with("node", text(|alert| Party::of(&alert.node).id))
        .with("kind", text(|alert| Party::of(&alert.node).kind))
        .with("score", float(|alert| alert.score))
        .with("event_id", text(|alert| &alert.event_id))
        .with("reasons", lists(alerts, |alert| &alert.reasons, all_texts))
        .with("reason_columns", lists(alerts, |alert| &alert.reason_columns, all_texts))
        .with("case_id", count(|alert| alert.case_id))
        .with(
            "merged_cases",
            lists(alerts, |alert| &alert.merged_cases, |all| counts(all.into_iter().copied().collect())),
        )
        .with("ties", lists(alerts, |alert| &alert.ties, |keys| parties(keys.into_iter().collect()).0))
        .with("tie_kinds", lists(alerts, |alert| &alert.ties, |keys| parties(keys.into_iter().collect()).1))
        .with("similar", lists(alerts, |alert| &alert.similar, |keys| parties(keys.into_iter().collect()).0))
        .with("transactions", lists(alerts, |alert| &alert.transactions, cited))
        .with("threshold", float(|alert| alert.threshold))
        .with("score_kind", text(|alert| alert.score_kind.name()))
        .with("support_version", count(|alert| alert.support_version))
        .with("model_id", text(|alert| &alert.model_id))
        .with("fingerprint", lists(alerts, |alert| &alert.fingerprint, floats))
        .with("model_inputs", lists(alerts, |alert| &alert.model_inputs, floats))
        .build()
}

/// A list for each alert. `column` makes one column of all their items.
fn lists<'a, T: 'a>(
    alerts: &'a [Alert],
    list: fn(&Alert) -> &Vec<T>,
    column: impl Fn(Vec<&'a T>) -> ArrayRef,
) -> ArrayRef {
    let items = column(alerts.iter().flat_map(list).collect());
    let offsets = OffsetBuffer::from_lengths(alerts.iter().map(|alert| list(alert).len()));
    Arc::new(ListArray::new(Field::new_list_field(items.data_type().clone(), false).into(), offsets, items, None))
}

fn all_texts(all: Vec<&impl AsRef<str>>) -> ArrayRef {
    texts(all.into_iter().collect())
}

fn cited(all: Vec<&Transaction>) -> ArrayRef {
    Arc::new(StructArray::from(applied(&all.into_iter().map(Transaction::event).collect()).build()))
}

/// The columns of `events/`.
fn applied(events: &Events) -> Table {
    let [(src, src_kind), (dst, dst_kind)] = ends(events);
    let detailed = || events.iter().take(if events.are_plain() { 0 } else { events.len() });
    let mut reverses: StringBuilder = StringBuilder::new();
    let mut shared = ListBuilder::new(StringBuilder::new());
    for event in detailed() {
        reverses.append_option(event.is_reversal().then_some(event.reverses));
        let things = Party::split(event.shared).map(Party::of).map(|Party { kind, id }| Some(format!("{kind}:{id}")));
        shared.append_option((!event.shared.is_empty()).then_some(things));
    }
    let plain = events.len() - detailed().len();
    reverses.append_nulls(plain);
    shared.append_nulls(plain);
    let declined = detailed().map(|event| event.is_declined).chain(std::iter::repeat_n(false, plain));
    Table::default()
        .with("src", src)
        .with("dst", dst)
        .with("timestamp", times(events.times().to_vec()))
        .with("amount", Arc::new(Float64Array::from_iter_values(events.iter().map(|event| event.amount))))
        .with("id", texts(events.iter().map(|event| event.id).collect()))
        .with("src_kind", src_kind)
        .with("dst_kind", dst_kind)
        .with("declined", Arc::new(BooleanArray::new(declined.collect(), None)))
        .with_nullable("reverses", Arc::new(reverses.finish()))
        .with_nullable("shared", Arc::new(shared.finish()))
}

/// The ids and the kinds of the senders, and of the receivers.
pub(super) fn ends(events: &Events) -> [(ArrayRef, ArrayRef); 2] {
    [events.iter().map(|event| event.src).collect(), events.iter().map(|event| event.dst).collect()].map(parties)
}

/// The rows of `transactions/` and of the transactions topic.
fn transactions(TransactionScores { events, tick, scores }: TransactionScores) -> RecordBatch {
    let score = |end: usize| Arc::new(Float32Array::from_iter(scores.iter().map(|scores| scores[end])));
    applied(&events)
        .with("tick", counts(tick))
        .with_nullable("src_score", score(0))
        .with_nullable("dst_score", score(1))
        .build()
}

/// The rows of `support/`.
fn support(changes: &[SupportChange]) -> RecordBatch {
    let (node, kind) = parties(changes.iter().map(|change| &change.node).collect());
    Table::default()
        .with("tick", counts(changes.iter().map(|change| change.tick).collect()))
        .with("timestamp", times(changes.iter().map(|change| change.timestamp).collect::<Vec<_>>()))
        .with("support_version", counts(changes.iter().map(|change| change.support_version).collect()))
        .with("node", node)
        .with("kind", kind)
        .with("label", Arc::new(Int8Array::from_iter_values(changes.iter().map(|change| change.anomalous.into()))))
        .with("change", texts(changes.iter().map(|change| if change.is_added { "added" } else { "removed" }).collect()))
        .build()
}

/// The rows of `models/`.
fn models(models: &[StoredModel]) -> RecordBatch {
    Table::default()
        .with("model_id", texts(models.iter().map(|model| &model.model_id).collect()))
        .with("timestamp", times(models.iter().map(|model| model.timestamp).collect::<Vec<_>>()))
        .with("bytes", Arc::new(BinaryArray::from_iter_values(models.iter().map(|model| &model.bytes))))
        .build()
}

/// The rows of `rejected/`.
pub fn rejections(rejections: &[Rejection]) -> RecordBatch {
    Table::default()
        .with("source", texts(rejections.iter().map(|rejection| &rejection.source).collect()))
        .with("place", texts(rejections.iter().map(|rejection| rejection.place.to_string()).collect()))
        .with("cause", texts(rejections.iter().map(|rejection| rejection.fault.flaw.name()).collect()))
        .with("detail", texts(rejections.iter().map(|rejection| &rejection.fault.detail).collect()))
        .with("bytes", Arc::new(BinaryArray::from_iter_values(rejections.iter().map(|rejection| &rejection.bytes))))
        .build()
}

/// Each column's name and values, and whether it may hold nulls.
#[derive(Default)]
pub(super) struct Table(Vec<(String, ArrayRef, bool)>);

impl Table {
    pub fn with(mut self, name: &str, column: ArrayRef) -> Self {
        self.0.push((name.into(), column, false));
        self
    }

    pub fn with_nullable(mut self, name: &str, column: ArrayRef) -> Self {
        self.0.push((name.into(), column, true));
        self
    }

    pub fn build(self) -> RecordBatch {
        RecordBatch::try_from_iter_with_nullable(self.0).expect("every column has one entry a row")
    }
}

/// The ids and the kinds of the nodes that have these keys.
pub(super) fn parties(keys: Texts) -> (ArrayRef, ArrayRef) {
    if Party::are_accounts(&keys) {
        let kinds = StringArray::new_repeated(ACCOUNT, keys.iter().len());
        return (texts(keys), Arc::new(kinds));
    }
    let parties = || keys.iter().map(Party::of);
    (texts(parties().map(|party| party.id).collect()), texts(parties().map(|party| party.kind).collect()))
}

/// The party that each of some `rows` has in the column `ids`. Files from before there were kinds hold only accounts.
pub fn parties_in<'a>(rows: &'a RecordBatch, ids: &str) -> impl Iterator<Item = Party<'a>> + use<'a> {
    let kinds = rows.column_by_name(&kind_column(ids)).map(AsArray::as_string::<i32>);
    let ids = rows[ids].as_string::<i32>();
    (0..rows.num_rows()).map(move |row| Party { kind: kinds.map_or(ACCOUNT, |it| it.value(row)), id: ids.value(row) })
}

/// The column that holds the kinds for a column of `ids`.
pub fn kind_column(ids: &str) -> String {
    if ids == "node" { "kind".into() } else { format!("{ids}_kind") }
}

fn texts(texts: Texts) -> ArrayRef {
    let (text, offsets) = texts.into_parts();
    Arc::new(StringArray::new(OffsetBuffer::new(offsets.into()), text.into_bytes().into(), None))
}

/// As signed numbers, since Spark has no others.
fn counts(counts: Vec<u64>) -> ArrayRef {
    Arc::new(Int64Array::new(Buffer::from_vec(counts).into(), None))
}

pub(super) fn times(times: impl Into<TimestampMicrosecondArray>) -> ArrayRef {
    Arc::new(times.into().with_timezone("UTC"))
}
