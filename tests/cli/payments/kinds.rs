//! Each kind has its own ids, ranks, labels and alerts.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{DETAILS, by_party, generated, labelled, number, parties};
use crate::schemas::assert_conform;
use crate::support::traffic::{self, payments};
use crate::support::{Row, Sandbox, assert_says, column};

const LOG: &str = "src,src_kind,dst,dst_kind,timestamp,amount
7,Customer,7,merchant,1700000000,5
7,customer,8,merchant,1700000001,6
8,customer,7,merchant,1700000002,7
9,customer,7,merchant,1700000003,8
";

fn kinds(rows: &[Row]) -> BTreeSet<String> {
    column(rows, "kind").into_iter().collect()
}

#[test]
fn one_id_in_two_kinds_is_two_nodes_whether_columns_or_options_give_the_kinds() {
    let sandbox = Sandbox::new();
    sandbox.write("columns.csv", LOG);
    sandbox.write(
        "bare.csv",
        LOG.to_lowercase()
            .replace(",src_kind", "")
            .replace(",dst_kind", "")
            .replace(",customer", "")
            .replace(",merchant", ""),
    );
    sandbox.succeed("replay columns.csv --out columns");
    sandbox.succeed("replay bare.csv --src-kind customer --dst-kind merchant --out options");
    sandbox.assert_same_results("columns", "options");
    let degrees =
        json!({ "customer 7": 2.0, "customer 8": 1.0, "customer 9": 1.0, "merchant 7": 3.0, "merchant 8": 1.0 });
    assert_eq!(json!(by_party(&sandbox.table("columns/final.parquet"), "degree")), degrees);
}

#[test]
fn labels_and_attributes_reach_only_their_own_kind() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", LOG);
    sandbox.write("kinds.csv", "node,kind,label\n7,merchant,1\n8,customer,0\n");
    sandbox.write("nodes.csv", "node,kind,age\n7,merchant,3\n5,merchant,4\n");
    sandbox.succeed("replay log.csv --labels kinds.csv --nodes nodes.csv --out both");
    assert_eq!(labelled(&sandbox, "both"), ["customer 8", "merchant 7"]);
    let degrees = by_party(&sandbox.table("both/final.parquet"), "degree");
    assert_eq!((degrees.len(), &degrees["merchant 5"]), (6, &json!(0.0)));

    sandbox.write("bare.csv", "node,label\n7,1\n");
    assert_says(
        &sandbox.fail("replay log.csv --labels bare.csv --out out"),
        &["bare.csv", "customer, merchant", "--node-kind"],
    );
    sandbox.succeed("replay log.csv --labels bare.csv --node-kind customer --out out");
    assert_eq!(labelled(&sandbox, "out"), ["customer 7"]);
}

#[test]
fn a_kind_that_cannot_be_one_is_rejected_and_too_many_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("odd.csv", "src,dst,dst_kind\na,b,shop\na,b,a/b\na,b,transaction\n");
    sandbox.fail("replay odd.csv --out out");
    assert_eq!(column(&sandbox.table("out/rejected"), "cause"), ["bad_kind"; 2]);
    sandbox.write(
        "many.csv",
        (0..40).fold("src,dst,dst_kind\n".into(), |log: String, kind| log + &format!("a,b,k{kind}\n")),
    );
    assert_says(&sandbox.fail("replay many.csv --out many"), &["many.csv", "limit of 32"]);
}

#[test]
fn users_choose_the_kinds_that_alert_their_budgets_and_who_is_allowed() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", traffic::csv(&payments(20_000)));
    let alerts = |options: &str| {
        sandbox.succeed(&format!("replay log.csv --src-kind buyer --dst-kind shop --out out --overwrite {options}"));
        parties(&sandbox.table("out/alerts"))
    };
    let of = |kind: &str, alerts: &[String]| alerts.iter().filter(|party| party.starts_with(kind)).count();
    let (all, shops, lopsided) = (alerts(""), alerts("--alert-kinds shop"), alerts("--alert-kinds buyer=3,shop=30"));
    assert!(of("buyer", &all) > 10 && of("shop", &all) > 10 && of("buyer", &shops) == 0);
    assert!(of("shop", &shops) > of("shop", &all) && (1..of("shop", &lopsided) / 4).contains(&of("buyer", &lopsided)));

    sandbox.write("shop.csv", format!("node,kind\n{},shop\n", &shops[0]["shop ".len()..]));
    sandbox.write("buyer.txt", &shops[0]["shop ".len()..]);
    assert!(!alerts("--alert-kinds shop --allow shop.csv").contains(&shops[0]));
    assert!(alerts("--alert-kinds shop --allow buyer.txt").contains(&shops[0]));
    assert_says(&sandbox.fail("check log.csv --alert-kinds shop"), &["--alert-kinds names shop", "account"]);
}

#[test]
fn every_detector_scores_every_kind_and_every_output_conforms() {
    let sandbox = generated(Sandbox::new(), 4000, 1);
    for detector in ["wide", "refi", "declare"] {
        let options = format!("--labels known_labels.csv --detector {detector} --epochs 1 --transactions");
        let printed = sandbox.succeed(&format!("replay edges.csv {DETAILS} {options} --out {detector}"));
        assert_says(&printed, &["of which 0 matched no node", "Rejected  0"]);
        assert!(!printed.contains("  device h_") && !printed.contains("  card h_"), "{printed}");
        let table = |name: &str| sandbox.table(&format!("{detector}/{name}"));
        let (last, alerts) = (table("final.parquet"), table("alerts"));
        assert!(kinds(&last).iter().eq(["card", "customer", "device", "merchant"]));
        assert!(kinds(&alerts).iter().eq(["customer", "merchant"]));
        assert!(last.iter().all(|row| row["kind"] != "customer" || row["score_kind"] == detector));
        for (name, schema) in
            [("final.parquet", "score"), ("alerts", "alert"), ("support", "support"), ("transactions", "transaction")]
        {
            assert_conform(&table(name), schema);
        }
        sandbox.succeed(&format!("explain {} --out {detector}", column(&alerts, "alert_id").pop().unwrap()));
    }
}

#[test]
fn a_backtest_picks_only_the_kinds_that_alert() {
    let sandbox = generated(Sandbox::new(), 6000, 2);
    let report = |options: &str| -> Value {
        let budget = "--alerts-per-day 1000 --positives-only --out out --overwrite";
        sandbox.succeed(&format!("backtest edges.csv {DETAILS} --labels labels.csv {budget} {options}"));
        serde_json::from_str(&sandbox.read("out/backtest.json")).unwrap()
    };
    let (all, customers) = (report(""), report("--alert-kinds customer"));
    assert_conform(std::slice::from_ref(&all), "backtest");
    let [all, customers] = [&all["rules"][0], &customers["rules"][0]];
    assert!(
        all["unknown"] == 0 && all["catches"][0]["kind"] == "customer",
        "things have no labels, and are never picked"
    );
    let merchants = sandbox.read("labels.csv").matches("merchant").count();
    assert_eq!(number(&all["false_alarms"]) - number(&customers["false_alarms"]), merchants as f64);
}
