//! `edgeprint forget`.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::Args;
use compact_str::CompactString;
use edgeprint::archive::{Archive, Erased};
use edgeprint::forgotten::Forgotten;
use edgeprint::party::Party;
use edgeprint::pipeline::Forgetting;
use edgeprint::sink::SERVICE;
use edgeprint::source::{LONGEST_ID, Sharing, parse_kind};
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use super::keys::{find_key, get_last_digest, read_key};
use super::notice;
use super::summary::{Stdout, count};

/// Erase parties from a run's state and results, live or finished, and keep their records out from then on
#[derive(Args)]
pub struct Forget {
    /// One party's id, or several. For a shared thing, its value or its hash
    #[arg(required = true, value_name = "NODE", value_parser = parse_id)]
    nodes: Vec<String>,
    /// The folder of the run's results
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Their kind [default: the one under which each id is found]
    #[arg(long, value_name = "KIND", value_parser = parse_kind)]
    kind: Option<CompactString>,
    /// The file of the key that the run hashed shared identifiers under [default: the one generated for --out]
    #[arg(long, value_name = "FILE")]
    shared_key: Option<PathBuf>,
    /// Let their later records in again. What has been erased stays erased
    #[arg(long)]
    readmit: bool,
}

/// An id as a source reads it.
fn parse_id(text: &str) -> Result<String> {
    let id: String = text.trim().nfc().collect();
    ensure!((1..=LONGEST_ID).contains(&id.len()), "an id has 1 to {LONGEST_ID} bytes");
    Ok(id)
}

/// A party that the user may mean: its kind, or `None` for any, and its id as it is stored.
type Meaning = (Option<CompactString>, CompactString);

/// How a run stored its shared things.
struct Things {
    kinds: Vec<CompactString>,
    sharing: Sharing,
    lacks_key: bool,
}

impl Forget {
    pub fn run(self) -> Result<()> {
        let archive = Archive::open(&self.out)?;
        let mut forgetting = Forgetting::begin(&self.out)?;
        let (mut forgotten, marker) = (Forgotten::read(&self.out)?, archive.marker()?);
        let things = self.things(&marker)?;
        let meanings = self.nodes.iter().map(|given| self.meanings(given, &things)).collect::<Result<Vec<_>>>()?;
        let nodes = self.nodes.iter().zip(meanings);
        if forgetting.is_live() {
            notice("waiting for the service to pause; while Kafka is away it cannot, unless it is stopped");
        }
        if self.readmit {
            for (given, meanings) in nodes {
                let lifted = meanings.iter().filter(|(kind, id)| forgotten.remove(kind.as_deref(), id));
                ensure!(lifted.count() > 0, "{given} has not been forgotten in {}", self.out.display());
            }
            forgetting.adopt(&forgotten)?;
            return Ok(writeln!(Stdout, "Readmitted   {}; records count from now on", self.nodes.join(", "))?);
        }

        if self.kind.is_none() {
            forgetting.close_files()?;
        }
        let (before, mut chosen) = (forgotten.clone(), Vec::new());
        for (given, meanings) in nodes {
            let meanings = if self.kind.is_some() { meanings } else { choose(given, meanings, &archive, &before)? };
            // An id of any kind is listed by a hash whose salt is stored, which would not protect a card number.
            let is_unprotected = get_last_digest(&marker).is_some() && meanings[0].0.is_none() && is_long_number(given);
            ensure!(!is_unprotected, "{given} is not in the results, and may be a value of --shared; give its --kind");
            meanings.iter().for_each(|(kind, id)| forgotten.add(kind.as_deref(), id, given));
            chosen.push((given, meanings));
        }
        forgotten.set_key_digest(&things.kinds, get_last_digest(&marker).unwrap_or_default());
        forgetting.adopt(&forgotten)?;
        let outcome = |(given, meanings): &(&String, Vec<Meaning>)| describe(given, meanings, &archive, &before);
        let outcomes = chosen.iter().map(outcome).collect::<Result<Vec<_>>>()?;
        let erased = archive.erase(&forgotten)?;
        // The raw values were needed only to find them in free text.
        if get_last_digest(&marker).is_some() {
            forgotten.remove_spellings(&things.kinds);
            forgetting.store_list(&forgotten)?;
        }
        outcomes.iter().try_for_each(|outcome| writeln!(Stdout, "{outcome}"))?;
        if things.lacks_key && self.kind.is_none() {
            notice("values of shared things were not looked for, since that needs the run's --shared-key");
        }
        report(&marker, &erased)
    }

    fn things(&self, marker: &Value) -> Result<Things> {
        let start = marker["starts"].as_array().and_then(|starts| starts.last()).unwrap_or(&Value::Null);
        let kinds = serde_json::from_value(start["settings"]["shared"].clone()).unwrap_or_default();
        let digest = get_last_digest(marker).unwrap_or_default();
        let path = self.shared_key.clone().or_else(|| find_key(&[&self.out])).filter(|_| !digest.is_empty());
        let key = path.as_deref().map(read_key).transpose()?;
        if let Some((path, key)) = path.zip(key.as_ref()) {
            ensure!(key.digest() == digest, "{}: the run used another key; give that as --shared-key", path.display());
        }
        Ok(Things {
            kinds,
            lacks_key: key.is_none() && !digest.is_empty(),
            sharing: Sharing { key, ..Sharing::default() },
        })
    }

    /// The parties that the user may mean by `given`.
    fn meanings(&self, given: &str, things: &Things) -> Result<Vec<Meaning>> {
        let thing =
            |kind: &CompactString| (Some(kind.clone()), Party::of(&things.sharing.thing(kind, given)).id.into());
        Ok(match &self.kind {
            Some(kind) if things.kinds.contains(kind) => {
                let can_tell = !things.lacks_key || Sharing::is_hash(given);
                ensure!(can_tell, "each {kind} is stored as a hash; give the run's --shared-key, or the hash itself");
                vec![thing(kind)]
            }
            Some(kind) => vec![(Some(kind.clone()), given.into())],
            None => [(None, given.into())]
                .into_iter()
                .chain(things.kinds.iter().filter(|_| !things.lacks_key).map(thing))
                .collect(),
        })
    }
}

/// Returns whether `id` has the form of a card number, a phone number or an IPv4 address.
fn is_long_number(id: &str) -> bool {
    !id.contains(char::is_alphabetic) && id.bytes().filter(u8::is_ascii_digit).count() >= 7
}

/// Those of `meanings` that the results hold.
fn stored(meanings: &[Meaning], archive: &Archive) -> Result<BTreeSet<Meaning>> {
    let mut stored = BTreeSet::new();
    for (kind, id) in meanings {
        let kinds = archive
            .kinds_of(id, usize::MAX)?
            .into_iter()
            .filter(|found| kind.as_ref().is_none_or(|kind| kind == found));
        stored.extend(kinds.map(|kind| (Some(kind), id.clone())));
    }
    Ok(stored)
}

/// Those of `meanings` that are on the list.
fn listed<'a>(meanings: &'a [Meaning], forgotten: &'a Forgotten) -> impl Iterator<Item = Meaning> {
    meanings.iter().flat_map(|(kind, id)| {
        let kinds = forgotten.kinds_of(id).filter(move |listed| kind.is_none() || *listed == kind.as_deref());
        kinds.map(|kind| (kind.map(Into::into), id.clone()))
    })
}

/// The one party that `given` stands for. With none, all `meanings` stand, since the state may know more than results do.
///
/// Those that are listed count too, or repeating a command would go on to another party with the same id.
fn choose(given: &str, meanings: Vec<Meaning>, archive: &Archive, forgotten: &Forgotten) -> Result<Vec<Meaning>> {
    let mut known = stored(&meanings, archive)?;
    known.extend(listed(&meanings, forgotten));
    let kinds: Option<Vec<_>> = known.iter().map(|(kind, _)| kind.as_deref()).collect();
    match kinds.as_deref() {
        None | Some([]) => Ok(meanings),
        Some([_]) => Ok(known.into_iter().collect()),
        Some(kinds) => bail!("{given} is the id of several parties; choose with --kind: {}", kinds.join(", ")),
    }
}

/// What is said of one party.
fn describe(given: &str, meanings: &[Meaning], archive: &Archive, before: &Forgotten) -> Result<String> {
    let party =
        meanings[0].0.as_ref().map_or_else(|| format!("{given}, of any kind"), |kind| format!("{kind} {given}"));
    Ok(match (stored(meanings, archive)?.is_empty(), listed(meanings, before).next()) {
        (false, _) => format!("Forgotten    {party}"),
        (true, Some(_)) => format!("Forgotten    {party}, as it was before"),
        (true, None) => {
            format!("Not found    {party}: no score or event has it, but it is forgotten all the same")
        }
    })
}

fn counted(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// Says what became of the tables, and what the run's `marker` shows to be out of reach.
fn report(marker: &Value, erased: &[(PathBuf, Erased)]) -> Result<()> {
    let out = &mut Stdout;
    if marker["command"] != SERVICE && marker["state"] != "finished" {
        writeln!(out, "State        deleted, so the unfinished replay starts again from the top")?;
    }
    for (path, Erased { files, rows }) in erased.iter().filter(|(_, erased)| erased.files > 0) {
        let deleted = if *rows > 0 { format!(", less {}", counted(*rows, "row")) } else { String::new() };
        writeln!(out, "Rewritten    {}: {}{deleted}", path.display(), counted(*files, "file"))?;
    }
    let starts = || marker["starts"].as_array().into_iter().flatten();
    let recorded = |key: &str| {
        let values =
            starts().flat_map(|start| start[key].as_array().map_or(std::slice::from_ref(&start[key]), Vec::as_slice));
        Vec::from_iter(values.filter_map(Value::as_str).collect::<BTreeSet<_>>()).join(", ")
    };
    let inputs = if marker["command"] == SERVICE { "the input topics" } else { "the input files" };
    let beyond =
        [(inputs, "inputs"), ("the output topics", "outputs"), ("the history, which needs its own forget", "history")];
    let mut beyond: Vec<_> = beyond
        .map(|(what, key)| (what, recorded(key)))
        .into_iter()
        .filter_map(|(what, names)| (!names.is_empty()).then(|| format!("{what}: {names}")))
        .collect();
    beyond.push("any --allow file, log, export or backup".into());
    Ok(writeln!(out, "Not reached  {}", beyond.join("\n             "))?)
}
