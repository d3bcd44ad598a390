//! The values of shared things are stored only as keyed hashes.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::{by_party, labelled};
use crate::support::{Sandbox, assert_says, column, read_table};

pub const LOG: &str = "src,dst,timestamp,amount,device,pan
a,x,1700000000,1,Raw-Phone,4111 1111 1111 1111
b,x,1700000001,1,raw-phone,4111111111111111
c,x,1700000002,1,unknown,0000
d,x,1700000003,1,Unknown,0000
e,x,1700000004,1,guest,
f,x,1700000005,1,guest,
";
pub const REPLAY: &str = "replay log.csv --shared device,card=pan --placeholders guest --transactions";

/// All that is under a path in lower case, with Parquet decoded.
pub fn contents(path: &Path) -> String {
    let text = match path.extension() {
        _ if path.is_dir() => fs::read_dir(path).unwrap().map(|entry| contents(&entry.unwrap().path())).collect(),
        Some(extension) if extension == "parquet" => read_table(path).iter().map(ToString::to_string).collect(),
        _ => String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned(),
    };
    text.to_lowercase()
}

pub fn things(sandbox: &Sandbox, out: &str) -> BTreeSet<String> {
    let degrees = by_party(&sandbox.table(&format!("{out}/final.parquet")), "degree").into_iter();
    degrees
        .filter(|(party, _)| !party.starts_with("account"))
        .map(|(party, users)| format!("{party} {users}"))
        .collect()
}

#[test]
fn spellings_of_one_value_link_their_senders_and_placeholders_link_nobody() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", LOG);
    sandbox.succeed(&format!("{REPLAY} --shared-in-clear --out out"));
    assert!(things(&sandbox, "out").iter().eq(["card 4111111111111111 2.0", "device raw-phone 2.0"]));
    assert!(contents(&sandbox.path("out")).contains("raw-phone") && sandbox.list_generated_keys().is_empty());
    assert_says(&sandbox.succeed("check log.csv"), &["add --shared device,pan"]);
}

#[test]
fn no_raw_value_is_stored_or_printed_even_from_records_that_are_rejected() {
    let sandbox = Sandbox::new();
    let bad = "g,x,never,1,raw-a,4111\ng,x,1,1,raw-b,4111,more\n,x,1,1,raw-c,4111\ng,x,1,1,\"raw-d,4111\n";
    sandbox.write("log.csv", LOG.to_owned() + bad);
    let good = r#"{"src": "a", "dst": "y", "timestamp": 1700000009, "device": "raw-e", "pan": 4111111111111111}"#;
    let broken = [&good[..good.len() - 5], &good.replace("\"a\"", "null"), "\"raw-f\"", "[\"raw-g\"]", "raw-h"];
    sandbox.write("log.jsonl", format!("{}{}\n", format!("{good}\n").repeat(9), broken.join("\n")));
    sandbox.write("labels.csv", "node,label\nraw-phone,1\nraw-i,maybe\n");
    let options = "log.jsonl --labels labels.csv --node-kind device --threshold 0";
    let printed = [
        sandbox.fail(&format!("{REPLAY} {options} --checkpoint --out out")),
        sandbox.fail(&format!("{} {options}", REPLAY.replace("replay", "check"))),
    ];
    assert_eq!(sandbox.table("out/rejected").len(), 10);
    assert!(labelled(&sandbox, "out")[0].starts_with("device h_") && !sandbox.table("out/alerts").is_empty());
    assert_says(&column(&sandbox.table("out/rejected"), "bytes").concat(), &[r#""device":"***""#, r#""never""#]);

    let unreadable = ["raw-j/4111\n", "ann,shop,raw-k1\nbob,mall,raw-k2\n"].map(|log| {
        sandbox.write("odd.csv", log);
        sandbox.fail("check odd.csv --shared device=3")
    });
    for text in printed.into_iter().chain(unreadable).chain([contents(&sandbox.path("out"))]) {
        assert!(!text.contains("raw-") && !text.contains("4111111") && !text.contains(",4111"), "{text}");
    }
}
