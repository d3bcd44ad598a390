//! Scores with few labels or none, and what to label next.

use std::collections::BTreeSet;

use edgeprint::fingerprint::column::DEGREE;

use crate::support::traffic::{self, Payment, payments};
use crate::support::{Row, Sandbox, assert_says, column};

fn kinds(sandbox: &Sandbox, table: &str) -> Vec<String> {
    let mut kinds = column(&sandbox.table(table), "score_kind");
    kinds.dedup();
    kinds
}

#[test]
fn with_no_labels_planted_accounts_come_before_honest_hubs() {
    let sandbox = Sandbox::new();
    sandbox.succeed("generate --plain --events 60000 --seed 21");
    sandbox.succeed("replay generated/edges.parquet --out out");
    assert_eq!(kinds(&sandbox, "out/scores"), ["outlier"]);

    let (mut rows, planted) = (sandbox.table("out/final.parquet"), sandbox.read("generated/planted.csv"));
    rows.sort_by(|a, b| b["score"].as_f64().partial_cmp(&a["score"].as_f64()).unwrap());
    let hubs = rows[..50].iter().filter(|row| row["degree_rank"].as_f64().unwrap() > 0.99).count();
    let hits = column(&rows[..50], "node").iter().filter(|node| planted.contains(&format!("\n{node},"))).count();
    assert!(hubs <= 2 && hits >= 10, "{hubs} hubs and {hits} planted");

    // In the first hours, hubs are nearly the only nodes with a triangle or a repeat.
    let degree = |alert: &Row| alert["fingerprint"][DEGREE].as_f64().unwrap() as usize;
    let degrees: Vec<_> = sandbox.table("out/alerts").iter().map(degree).collect();
    assert!(degrees.len() > 400 && degrees.iter().all(|&degree| degree < 150), "{degrees:?}");
}

#[test]
fn declare_takes_over_once_it_has_trained_and_is_the_same_on_any_number_of_threads() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", traffic::csv(&payments(1500)));
    for threads in [1, 2] {
        sandbox.succeed(&format!("replay log.csv --detector declare --epochs 5 --threads {threads} --out {threads}"));
    }
    assert_eq!(kinds(&sandbox, "1/scores"), ["outlier", "declare"]);
    assert_eq!(kinds(&sandbox, "1/final.parquet"), ["declare"]);
    sandbox.assert_same_results("1", "2");
}

#[test]
fn declare_scores_the_smallest_graphs_and_wild_attributes() {
    let sandbox = Sandbox::new();
    sandbox.write("loop.csv", "src,dst\na,a\n");
    sandbox.write("pair.csv", "src,dst\na,b\n");
    sandbox.write("nodes.csv", "node,x,y\na,3e38,0\nb,-3e38,0\nc,1e-40,0\n");
    for input in ["loop.csv", "pair.csv", "pair.csv --nodes nodes.csv"] {
        sandbox.succeed(&format!("replay {input} --detector declare --epochs 3 --out out --overwrite"));
        let rows = sandbox.table("out/final.parquet");
        assert!(rows.iter().all(|row| (0.0..=1.0).contains(&row["score"].as_f64().unwrap())), "{input}: {rows:?}");
    }
}

#[test]
fn suggestions_can_be_filled_in_and_given_back() {
    let sandbox = Sandbox::new();
    // A spreadsheet would run these ids as formulas.
    let line = |it: Payment| format!("={},={},{},{}\n", it.src, it.dst, it.time, it.amount());
    sandbox.write(
        "log.csv",
        String::from("src,dst,timestamp,amount\n") + &String::from_iter(payments(3000).into_iter().map(line)),
    );
    sandbox.succeed("replay log.csv --out first");
    let mut lines: Vec<_> = sandbox.succeed("suggest first --count 40").lines().map(String::from).collect();
    assert!(lines.len() == 41 && lines[1..].iter().all(|line| line.starts_with("'=")), "{lines:?}");

    for (index, line) in lines[1..=30].iter_mut().enumerate() {
        *line = line.replacen(",,", &format!(",{},", index % 2), 1);
    }
    sandbox.write("labels.csv", lines.join("\n"));
    let output = sandbox.succeed("replay log.csv --labels labels.csv --out second");
    assert_says(&output, &["30, of which 0 matched no node", "Rejected  0"]);

    let node = |line: &str| line.split(',').next().unwrap().to_owned();
    let labelled: BTreeSet<_> = lines[1..=30].iter().map(|line| node(line)).collect();
    assert!(sandbox.succeed("suggest second").lines().all(|line| !labelled.contains(&node(line))));
    assert_says(&sandbox.fail("suggest nowhere"), &["nowhere", "no results"]);
}
