//! Reading files into one log, with the labels that a column of theirs gives.

use std::collections::{BTreeMap, BTreeSet};

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::across::Readers;
use super::chunk::{Chunk, Tally};
use super::gate::{self, Gate, Verdict};
use super::held::Spot;
use super::ledger::{Ledger, transaction};
use super::origin::Origin;
use super::record::Decoder;
use super::repeats::digest;
use super::table::Table;
use super::{Error, Field, Kind, Log, Report, Settings};
use crate::event::{Events, Label, Time, Timed};
use crate::rejection::Flaw;

/// Each node that an anomalous event names, with the time of the first.
type Flagged = BTreeMap<CompactString, Time>;

/// The most unknown statuses of a chunk that are reported.
const MAX_UNKNOWN_STATUSES: usize = 20;

/// What a chunk of a log holds.
#[derive(Default, Serialize, Deserialize)]
pub struct Decoded {
    events: Events,
    /// The nodes that its anomalous events name.
    flagged: Vec<(CompactString, Time)>,
    /// The quoted values of `status` that are neither approved nor declined.
    unknown_statuses: BTreeSet<String>,
}

/// What the events of a log say of labels.
struct Marks {
    flagged: Flagged,
    /// The transactions that labels name.
    named: Ledger,
}

/// Reads a log. Its own labels go before the `labels` given, and those on transactions become labels on their parties.
pub fn read(
    origins: &[Origin],
    settings: &Settings,
    labels: &mut Vec<Timed<Label>>,
    report: &mut Report,
) -> Result<Log, Error> {
    let (mut log, mut timed, mut untimed) = (Log::default(), None, None);
    let mut marks = Marks { flagged: Flagged::new(), named: Ledger::default() };
    marks.named.wanted =
        Some(labels.iter().filter_map(|it| transaction(&it.record)).map(|id| digest(id.as_bytes())).collect());
    let (records_before, mut readers) = (report.records, Readers::among(&settings.peers));
    for origin in origins {
        let Some(table) = report.open(origin, Kind::Edge, settings)? else { continue };
        match &settings.rates {
            Some(_) if !table.layout.is_found(Field::Currency) => {
                return Err(Error::NoCurrency { file: origin.name.clone() });
            }
            Some(rates) if rates.are_dated() && !table.layout.timed => {
                return Err(Error::RatesWithoutTimes { file: origin.name.clone() });
            }
            _ => {}
        }
        *(if table.layout.timed { &mut timed } else { &mut untimed }) = Some(origin.name.clone());
        match (timed.clone(), untimed.clone()) {
            (Some(timed), Some(untimed)) => return Err(Error::MixedTimes { timed, untimed }),
            (None, Some(file)) if settings.window.is_some() => return Err(Error::WindowWithoutTimes { file }),
            _ => {}
        }
        readers.open(origin, settings);
        report.count(origin, read_file(table, &readers, settings, &mut log, &mut marks)?)?;
    }
    if let Some(last) = origins.last().filter(|_| report.records == records_before) {
        return Err(Error::Empty { file: last.name.clone() });
    }
    log.timed = timed.is_some();
    log.finish().map_err(Error::Spill)?;
    let label =
        |(node, time)| Timed { time: Some(time + settings.label_delay), record: Label { node, anomalous: true } };
    let given = name_parties(std::mem::take(labels), marks.named, settings);
    *labels = marks.flagged.into_iter().map(label).chain(given).collect();
    Ok(log)
}

/// A label counts no earlier than its transaction. One whose transaction is not in the log stays as it is.
fn name_parties(labels: Vec<Timed<Label>>, mut ledger: Ledger, settings: &Settings) -> Vec<Timed<Label>> {
    let (mut on_transactions, mut named): (Vec<_>, Vec<_>) =
        labels.into_iter().partition(|it| transaction(&it.record).is_some());
    on_transactions.sort_by_key(|label| label.time);
    for label in on_transactions {
        let id = transaction(&label.record).unwrap_or_default();
        match ledger.label(id, label.record.anomalous, settings.label_ends) {
            Some((paid, labels)) => {
                let time = Some(label.time.map_or(paid + settings.label_delay, |time| time.max(paid)));
                named.extend(labels.into_iter().map(|record| Timed { time, record }));
            }
            None => named.push(label),
        }
    }
    named
}

fn read_file(
    table: Table<'_>,
    readers: &Readers,
    settings: &Settings,
    log: &mut Log,
    marks: &mut Marks,
) -> Result<Tally, Error> {
    let (origin, mut order, mut chunks) = (table.origin, Order::new(settings.window), 0..);
    let status_column = table.layout.name(Field::Status).unwrap_or_default();
    let keep = |turn| {
        let (Decoded { events, flagged, unknown_statuses }, tally) = readers.end(turn)?;
        if !unknown_statuses.is_empty() {
            let values = Vec::from_iter(unknown_statuses).join(", ");
            return Err(Error::UnknownStatuses { file: origin.name.clone(), column: status_column.clone(), values });
        }
        let (block, chunk) = (log.push(events, tally.gaps.clone()), chunks.next().unwrap_or_default());
        order.see(block.events.times(), |index| ((chunk, index as u32), block.number(index)));
        if let Some(ids) = marks.named.wanted.as_mut().filter(|ids| !ids.is_empty()) {
            // A later record with the same id is rejected.
            let named = block.events.iter().filter(|it| !it.is_reversal() && ids.remove(&digest(it.id.as_bytes())));
            named.for_each(|payment| marks.named.payments.push(payment, 1.0));
        }
        for (node, time) in flagged {
            marks.flagged.entry(node).and_modify(|first| *first = time.min(*first)).or_insert(time);
        }
        log.keep_within(settings.sort_memory).map(|()| tally).map_err(Error::Spill)
    };
    let tally = table.read(|chunk| readers.begin(chunk, settings), keep)?;
    let (newest, slips) = order.finish();
    log.newest = log.newest.max(newest);
    if slips.is_empty() {
        return Ok(tally);
    }
    // A slip shows only afterwards, and its rejection needs its bytes. Reading again is cheaper than keeping them all.
    slips.iter().for_each(|&(_, number)| log.withdraw(number));
    let spots: Vec<Spot> = slips.into_iter().map(|(spot, _)| spot).collect();
    Table::open(origin, Kind::Edge, settings)?.read(|chunk| read_chunk(chunk, settings, &spots).1, Ok)
}

pub fn read_chunk(chunk: &Chunk<'_>, settings: &Settings, slips: &[Spot]) -> (Decoded, Tally) {
    let (mut decoder, mut decoded) = (Decoder::new(settings), Decoded::default());
    let timed = chunk.layout.timed;
    let mut next = 0..;
    let tally = chunk.decode(|row| {
        if !timed && !row.get(Field::Timestamp).is_missing() {
            return Err(Flaw::BadTime.because("the record has a time, but the first records of the file have none"));
        }
        let event = decoder.event(row, (!timed).then_some(0)).inspect_err(|fault| {
            let status = row.get(Field::Status);
            let is_unknown = fault.flaw == Flaw::BadStatus && settings.statuses.is_declined(status).is_none();
            if is_unknown && decoded.unknown_statuses.len() < MAX_UNKNOWN_STATUSES {
                decoded.unknown_statuses.insert(status.to_string());
            }
        })?;
        let is_flagged = settings.label_column.is_some() && Decoder::verdict(row)? == Some(true);
        // Converting waits until events are in order, but only here can a rejection give its line.
        settings.rates.iter().try_for_each(|rates| rates.value(event.amount, event.currency, event.time).map(drop))?;
        if next.next().is_some_and(|index| slips.binary_search(&(chunk.number as u32, index)).is_ok()) {
            return Err(gate::slip(event.time));
        }
        if is_flagged {
            decoded.flagged.extend(settings.label_ends.of(event).map(|node| (node.into(), event.time)));
        }
        decoded.events.push(event);
        Ok(())
    });
    // The copy has no spare capacity, which across a large log would nearly double its memory.
    (Decoded { events: decoded.events.clone(), ..decoded }, tally)
}

/// An event's place in its file, and its number in the log.
type Mark = (Spot, usize);

/// Finds the slips of a file that is otherwise in order. In any other file, a jump in time means nothing.
struct Order {
    /// `None` where there is no window, and so no slip.
    gate: Option<Gate<(Time, Mark)>>,
    slips: Vec<Mark>,
    events: usize,
    out_of_order: usize,
    newest: Option<Time>,
    newest_but_for_slips: Option<Time>,
}

impl Order {
    fn new(window: Option<Time>) -> Self {
        let gate = window.is_some().then(|| Gate::new(window));
        Self { gate, slips: Vec::new(), events: 0, out_of_order: 0, newest: None, newest_but_for_slips: None }
    }

    fn see(&mut self, times: &[Time], mark: impl Fn(usize) -> Mark) {
        self.newest = self.newest.max(times.iter().copied().max());
        if let Some(gate) = &mut self.gate {
            times.iter().enumerate().for_each(|(index, &time)| gate.push(time, None, (time, mark(index))));
        }
        self.judge(true);
    }

    fn judge(&mut self, more_may_come: bool) {
        while let Some(((time, mark), verdict)) = self.gate.as_mut().and_then(|gate| gate.pop(more_may_come)) {
            self.events += 1;
            self.out_of_order += usize::from(!matches!(verdict, Verdict::Timely | Verdict::Unwitnessed));
            match verdict {
                Verdict::Slip => self.slips.push(mark),
                _ => self.newest_but_for_slips = self.newest_but_for_slips.max(Some(time)),
            }
        }
    }

    /// The newest time that counts, and the slips.
    fn finish(mut self) -> (Option<Time>, Vec<Mark>) {
        self.judge(false);
        let is_ordered = self.events >= gate::WITNESSES && self.out_of_order <= (self.events / 20).max(1);
        if is_ordered { (self.newest_but_for_slips, self.slips) } else { (self.newest, Vec::new()) }
    }
}
