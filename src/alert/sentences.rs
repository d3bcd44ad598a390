//! A column of a fingerprint in plain words, with its real value.

use indicatif::HumanFloatCount;

use super::Typical;
use crate::fingerprint::column::{self as at, FIRST_ATTRIBUTE, SHARING, TRIANGLES};
use crate::score::Reference;

/// The column that `column` is the neighbours' mean of, or else itself.
fn own(column: usize) -> usize {
    if column > TRIANGLES && !SHARING.contains(&column) { column - (column - TRIANGLES) % 2 } else { column }
}

/// A column's value in the units of the log: a count, an amount, seconds or a share. `unit` is the row's unit of money.
pub fn real_value(column: usize, value: f32, unit: f64) -> f64 {
    let (value, among) = (f64::from(value), |pairs: &[[usize; 2]]| pairs.as_flattened().contains(&own(column)));
    match own(column) {
        at::NP => value.powi(4),
        at::ND | at::GD => value + 1.0,
        at::NEIGHBOURS_DEGREE | TRIANGLES | at::ATTRIBUTES_LENGTH | at::NON_ZERO_ATTRIBUTES => value.exp_m1(),
        at::REPEATS => value.exp(),
        _ if SHARING.contains(&column) => value.exp_m1(),
        _ if among(&[at::PAYMENTS, at::COUNTERPARTIES, at::SPAN]) => value.exp_m1(),
        _ if among(&[at::TOTAL, at::TYPICAL_AMOUNT]) => value.signum() * value.abs().exp_m1() * unit,
        _ if among(&[at::SPREAD]) => value.exp(),
        _ => value,
    }
}

/// What the column at one `place` of its row says of a node, and how that compares with other nodes of its `kind`.
pub fn describe(place: usize, row: &[f32], kind: &str, typical: &Typical, reference: &Reference) -> String {
    let (column, unit) = (reference.columns.at(place), reference.unit);
    let (value, is_own) = (real_value(column, row[place], unit), own(column) == column);
    let side = usize::from(own(column) >= at::PAYMENTS[1]);
    let (verb, party) = [("received", "received from"), ("sent", "paid")][side];
    let within = match real_value(at::SPAN[side], row.get(at::SPAN[side]).copied().unwrap_or(0.0), unit) {
        seconds if is_own && seconds >= 0.5 => format!(" in {}", span(seconds)),
        _ => String::new(),
    };
    let is = |pair: [usize; 2]| pair.contains(&own(column));
    let fact = match own(column) {
        at::NP => format!("stands at a distance of {} from its counterparties", number(value)),
        at::ND => format!("has surroundings with a likeness of {value:.2} to its counterparties' own"),
        at::GD => format!("has surroundings with a likeness of {value:.2} to the graph as a whole"),
        at::DEGREE => format!("dealt with {}", count(value, "account")),
        at::CLUSTERING => format!("has {} of the pairs of its counterparties dealing with each other", percent(value)),
        at::LIKENESS_TO_NEIGHBOURS => format!("has a likeness of {value:.2} to its counterparties"),
        at::LIKENESS_TO_GRAPH => format!("has a likeness of {value:.2} to the graph as a whole"),
        at::NEIGHBOURS_DEGREE => format!("has counterparties that typically deal with {}", count(value, "account")),
        at::NEIGHBOURS_CLUSTERING => format!(
            "deals with accounts that have {} of the pairs of their counterparties dealing with each other",
            percent(value)
        ),
        at::CONFIRMED_NEIGHBOURS => format!("has {} of its counterparties confirmed", percent(value)),
        at::CONFIRMED_TWO_HOPS_AWAY => {
            format!("deals with accounts that have {} of their other counterparties confirmed", percent(value))
        }
        TRIANGLES => format!("closed {} for each counterparty", count(value, "triangle")),
        _ if is(at::PAYMENTS) => format!("{verb} {}{within}", count(value, "payment")),
        _ if is(at::COUNTERPARTIES) => format!("{party} {}{within}", count(value, "account")),
        _ if is(at::TOTAL) => format!("{verb} {} in all{within}", number(value)),
        _ if is(at::SPAN) => format!("{verb} payments over {}", span(value)),
        _ if is(at::TYPICAL_AMOUNT) => format!("{verb} about {} a time", number(value)),
        _ if is(at::SPREAD) => format!("{verb} amounts that vary by a factor of {}", number(value)),
        at::TWO_WAY => format!("dealt both ways with {} of the counterparties", percent(value)),
        at::OUTGOING_PAYMENTS => format!("had {} of the payments going out", percent(value)),
        at::OUTGOING_MONEY => format!("had {} of the money going out", percent(value)),
        at::REPEATS => format!("had {} with each counterparty", count(value, "payment")),
        at::SHARED_THINGS => format!("used {}", count(value, "shared thing")),
        at::SHARERS => format!("has {} on the things that it uses, in all", count(value, "other user")),
        at::CONFIRMED_SHARERS => format!("has {} on the things that it uses", count(value, "confirmed user")),
        at::SHARERS_A_THING => format!("has {} on each thing that it uses", count(value, "other user")),
        at::ATTRIBUTES_LENGTH => format!("had attributes of length {}", number(value)),
        at::NON_ZERO_ATTRIBUTES => format!("had {} other than zero", count(value, "attribute")),
        listed => format!("had attribute {} at {}", (listed - FIRST_ATTRIBUTE) / 2 + 1, number(value)),
    };
    let (subject, than) = if is_own { ("", "than") } else { ("its counterparties typically ", "than for") };
    let (word, share) = match typical.shares(place, row[place]) {
        [below, _] if row[place] > typical.row[place] => ("more", below),
        [_, above] => ("less", above),
    };
    format!("{subject}{fact}, {word} {than} {}% of {}", (1000.0 * share).floor() / 10.0, plural(kind))
}

/// What nodes of a kind are called together.
pub(super) fn plural(kind: &str) -> String {
    match kind.as_bytes() {
        [.., b's', b's'] | [.., b'x'] | [.., b'c' | b's', b'h'] => format!("{kind}es"),
        [.., b's' | b'y'] => format!("{kind} nodes"),
        _ => format!("{kind}s"),
    }
}

/// To three digits, or to the nearest whole number if that is finer.
fn number(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        size if !(1e-3..1e15).contains(&size) => format!("{value:.2e}"),
        size => {
            let scale = 10f64.powi((2 - size.log10().floor() as i32).max(0));
            let sign = if value < 0.0 { "-" } else { "" };
            format!("{sign}{}", HumanFloatCount((size * scale).round() / scale))
        }
    }
}

fn count(value: f64, noun: &str) -> String {
    let number = number(value);
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

fn percent(share: f64) -> String {
    format!("{}%", number((1e4 * share).round() / 100.0))
}

fn span(seconds: f64) -> String {
    let units = [("day", 86_400.0), ("hour", 3600.0), ("minute", 60.0)];
    let (noun, size) = units.into_iter().find(|&(_, size)| seconds >= 1.5 * size).unwrap_or(("second", 1.0));
    count((seconds / size).round(), noun)
}

#[test]
fn a_sentence_gives_the_values_of_the_log() {
    use crate::event::{DAY, Event, Tick};
    let (mut tick, mut graph) = (Tick::default(), crate::graph::Graph::new(None));
    for payer in 0..41 {
        tick.events.push(Event {
            src: &payer.to_string(),
            dst: "a",
            id: "",
            time: payer * DAY / 20,
            amount: 250.0,
            ..Event::default()
        });
    }
    graph.apply(&tick);
    let mut fingerprints = crate::fingerprint::Fingerprints::new(&crate::graph::Graph::new(None), 0.0, 0, true);
    fingerprints.update(&graph);
    let rows = fingerprints.rows(&graph, &graph.nodes().collect::<Vec<_>>());
    let reference = Reference { unit: fingerprints.unit(), ..Reference::default() };
    let say = |column| describe(column, rows.row(1), "account", &Typical::of(&rows), &reference);
    assert_eq!(say(at::COUNTERPARTIES[0]), "received from 41 accounts in 2 days, more than 95.3% of accounts");
    assert_eq!(say(at::TOTAL[0]), "received 10,250 in all in 2 days, more than 95.3% of accounts");
    assert_eq!(say(at::PAYMENTS[1]), "sent 0 payments, less than 95.3% of accounts");
    assert_eq!(
        say(at::TYPICAL_AMOUNT[1] + 1),
        "its counterparties typically sent about 250 a time, more than for 95.3% of accounts"
    );
}
