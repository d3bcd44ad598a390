//! Budgets, cases and `explain`.

use std::collections::{BTreeMap, BTreeSet};

use edgeprint::eval::generate::Traffic;
use edgeprint::event::{DAY, Event, Events, Timed};
use edgeprint::sink;

use crate::support::traffic::{self, LABELS, payments};
use crate::support::{Row, Sandbox, assert_says, column};

/// The alerts of each day that had any.
pub fn by_day(alerts: &[Row]) -> Vec<usize> {
    let days: Vec<_> = column(alerts, "timestamp").into_iter().map(|time| time[..10].to_owned()).collect();
    days.chunk_by(|a, b| a == b).map(<[_]>::len).collect()
}

#[test]
fn the_budget_holds_when_labels_arrive_and_traffic_doubles_halfway() {
    let (sandbox, [first, second]) = (Sandbox::new(), [8, 9].map(|seed| Traffic::new(80_000, seed).unwrap()));
    let (mut joining, halfway) = (Events::default(), first.blocks().next().unwrap().times()[0] + 15 * DAY);
    for block in second.blocks() {
        for event in block.iter().filter(|event| event.time >= halfway) {
            joining.push(Event { src: &format!("b{}", event.src), dst: &format!("b{}", event.dst), id: "", ..event });
        }
    }
    sink::write_events(&sandbox.path("log.parquet"), first.blocks().chain([joining])).unwrap();
    let labels: Vec<_> =
        first.labels(20, 20).into_iter().map(|(time, record)| Timed { time: Some(time), record }).collect();
    sink::write_labels(&sandbox.path("labels.csv"), &labels).unwrap();

    for budget in [8, 40] {
        sandbox.succeed(&format!("replay log.parquet --labels labels.csv --alerts-per-day {budget} --out {budget}"));
        let days = by_day(&sandbox.table(&format!("{budget}/alerts")));
        println!("{budget} a day: {days:?}");
        assert!(days.len() >= 29 && days.iter().all(|&alerts| alerts <= 5 * budget / 2), "{days:?}");
        for half in [&days[3..15], &days[15..]] {
            let rate = half.iter().sum::<usize>() as f64 / (half.len() * budget) as f64;
            assert!((0.75..=1.25).contains(&rate), "{days:?}");
        }
    }
}

#[test]
fn each_planted_ring_of_the_demo_is_one_case_of_its_own() {
    let sandbox = Sandbox::new();
    assert_says(&sandbox.succeed("demo --out out"), &["edgeprint serve out"]);
    let (alerts, planted) = (sandbox.table("out/alerts"), sandbox.read("out/planted.csv"));
    let mut merged = BTreeMap::new();
    for alert in &alerts {
        merged.extend(
            alert["merged_cases"].as_array().unwrap().iter().map(|case| (case.as_u64(), alert["case_id"].as_u64())),
        );
    }
    let resolve =
        |alert: &Row| std::iter::successors(Some(alert["case_id"].as_u64()), |case| merged.get(case).copied()).last();
    let cases: BTreeMap<_, _> = column(&alerts, "node").into_iter().zip(alerts.iter().map(resolve)).collect();

    let mut rings = BTreeMap::<&str, Vec<Option<Option<u64>>>>::new();
    for line in planted.lines().filter(|line| line.contains(",ring,")) {
        let fields: Vec<_> = line.split(',').collect();
        rings.entry(fields[2]).or_default().extend(cases.get(fields[0]));
    }
    rings.retain(|_, members| members.len() >= 2);
    assert!(
        rings.len() >= 5 && rings.values().all(|members| members.iter().all(|case| *case == members[0])),
        "{rings:?}"
    );
    assert_eq!(rings.values().map(|members| members[0]).collect::<BTreeSet<_>>().len(), rings.len());
}

#[test]
fn confirmed_contacts_are_named_and_an_allowed_hub_neither_alerts_nor_joins() {
    let sandbox = Sandbox::new();
    let customers: String = (0..40).map(|number| format!("customer {number},shop,1,100\n")).collect();
    sandbox.write("log.csv", format!("src,dst,timestamp,amount\n{customers}crook,mule,2,900\nmule,friend,3,890\n"));
    sandbox.write("labels.csv", "node,label\ncrook,1\n");
    sandbox.succeed("replay log.csv --labels labels.csv --threshold 0 --out out");
    let alerts = sandbox.table("out/alerts");
    let of = |node: &str| alerts.iter().find(|alert| alert["node"] == node).unwrap();
    assert_eq!((alerts.len(), BTreeSet::from_iter(column(&alerts, "case_id")).len()), (43, 2));
    assert_eq!(of("mule")["case_id"], of("friend")["case_id"]);
    assert_says(&of("mule").to_string(), &["dealt with the confirmed account crook", r#""similar":["crook"]"#]);
    assert_says(&of("friend").to_string(), &["dealt with mule, which dealt with the confirmed account crook"]);
    assert_eq!(column(of("mule")["transactions"].as_array().unwrap(), "amount"), ["890.0", "900.0"]);

    sandbox.write("allow.txt", "shop\nmule\n");
    let output = sandbox.succeed("replay log.csv --labels labels.csv --threshold 0 --allow allow.txt --out allowed");
    assert_says(&output, &["Alerts    41", "2 allowed"]);
    assert_eq!(BTreeSet::from_iter(column(&sandbox.table("allowed/alerts"), "case_id")).len(), 41);
}

#[test]
fn explain_reproduces_every_alert_of_every_detector() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", traffic::csv(&payments(2500)));
    sandbox.write(
        "labels.csv",
        LABELS.replace("label\n", "label,timestamp\n").replace("1\n", "1,1700010000\n").replace(",0\n", ",0,\n"),
    );
    for detector in ["wide", "refi", "declare"] {
        let options = format!("--detector {detector} --epochs 3 --alerts-per-day 500 --out {detector}");
        sandbox.succeed(&format!("replay log.csv --labels labels.csv {options}"));
        let alerts = sandbox.table(&format!("{detector}/alerts"));
        assert_eq!(BTreeSet::from_iter(column(&alerts, "score_kind")), [detector.into(), "outlier".into()].into());

        let output = sandbox.succeed(&format!("explain {} --out {detector}", column(&alerts, "alert_id").join(" ")));
        let scores: Vec<f64> =
            output.lines().filter_map(|line| line.strip_prefix("Recomputed")?.trim().parse().ok()).collect();
        assert_eq!(scores.len(), alerts.len());
        assert!(
            scores.iter().zip(&alerts).all(|(score, alert)| (score - alert["score"].as_f64().unwrap()).abs() < 1e-4)
        );
        assert_says(&output, &["against a threshold of", "3 anomalous: ", "clustering", r#""alerts_per_day":500"#]);
    }
    assert_says(&sandbox.fail("explain 0:nobody --out wide"), &["alert 0:nobody", "not among"]);
}
