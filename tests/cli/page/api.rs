//! The JSON API of `serve`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{SERVE, Site, WILD_ID, finished_run};
use crate::schemas::{assert_conform, assert_conform_to_part};
use crate::support::{assert_says, column};

fn rows(view: &Value) -> &[Value] {
    view.as_array().unwrap()
}

#[test]
fn views_conform_and_hold_what_the_tables_do() {
    let sandbox = finished_run();
    let mut server = sandbox.spawn(SERVE);
    let site = Site::of(&mut server);
    let verdict = site.post("/api/verdicts", json!({ "action": "snooze", "days": 2, "nodes": ["20"], "note": "soon" }));
    assert_conform_to_part(&verdict, "api", "verdict");
    for (path, part) in
        [("status", "status"), ("cases", "cases"), ("cases/1", "case"), ("node?id=20", "node"), ("support", "support")]
    {
        assert_conform_to_part(&site.get(&format!("/api/{path}")), "api", part);
    }

    let (events, scores) = (sandbox.table("out/events"), sandbox.table("out/scores"));
    for node in ["20", "77", "200"] {
        let view = site.get(&format!("/api/node?id={node}"));
        let mut own: Vec<_> =
            events.iter().rev().filter(|row| row["src"] == node || row["dst"] == node).cloned().collect();
        own.iter_mut().for_each(|row| row.as_object_mut().unwrap().retain(|_, value| !value.is_null()));
        assert!(!own.is_empty() && rows(&view["transactions"]) == own && view["has_all_transactions"] == true);
        let own: Vec<_> = scores.iter().rev().filter(|row| row["node"] == node).cloned().collect();
        assert_eq!(column(rows(&view["scores"]), "score"), column(&own, "score"));
        assert_conform(rows(&view["alerts"]), "alert");
    }

    let all = site.get("/api/cases?sort=nodes");
    let sizes: Vec<_> = rows(&all["cases"]).iter().map(|case| case["nodes"].as_u64().unwrap()).collect();
    assert!(sizes.is_sorted_by(|a, b| a >= b));
    let exported = site.ask("/api/cases.csv", &[], None).1;
    let nodes: u64 = csv::Reader::from_reader(exported.as_bytes())
        .records()
        .map(|row| row.unwrap()[4].parse::<u64>().unwrap())
        .sum();
    assert_eq!(nodes as usize, BTreeSet::from_iter(column(&sandbox.table("out/alerts"), "node")).len());
    assert_says(&exported, &[",2,'="]);

    for (path, status) in [("cases/999999", 404), ("node?id=nobody", 404), ("cases?sort=colour", 400), ("cases/x", 400)]
    {
        let (found, text) = site.ask(&format!("/api/{path}"), &[], None);
        assert_eq!(found, status, "{path}");
        assert_conform_to_part(&serde_json::from_str(&text).unwrap(), "api", "refusal");
    }
}

#[test]
fn verdicts_outlast_a_kill_can_be_undone_and_become_the_next_runs_labels() {
    let sandbox = finished_run();
    let mut server = sandbox.spawn(SERVE);
    let site = Site::of(&mut server);
    site.post("/api/verdicts", json!({ "action": "confirm", "nodes": [WILD_ID, "20"] }));
    site.post("/api/verdicts", json!({ "action": "dismiss", "nodes": ["20", "21"] }));
    assert_says(&sandbox.fail("replay log.csv --out out --overwrite"), &["using this folder"]);
    drop(server);
    sandbox.write("out/verdicts.jsonl", sandbox.read("out/verdicts.jsonl") + r#"{"id": 3, "cut short"#);

    let mut server = sandbox.spawn(SERVE);
    let site = Site::of(&mut server);
    let statuses = || ["20", "21"].map(|node| site.get(&format!("/api/node?id={node}"))["status"].clone());
    assert_eq!(statuses(), ["dismissed", "dismissed"]);
    assert_eq!(site.post("/api/verdicts", json!({ "action": "undo", "verdict": 2 }))["id"], 3);
    assert_eq!(statuses(), ["confirmed", "open"]);
    for (body, status) in [
        (json!({ "action": "undo", "verdict": 2 }), 409),
        (json!({ "action": "undo", "verdict": 0 }), 409),
        (json!({ "action": "confirm", "nodes": [] }), 422),
        (json!({ "action": "snooze", "days": 0, "nodes": ["1"] }), 422),
        (json!({ "action": "confirm", "nodes": ["1"], "note": "n".repeat(4001) }), 422),
    ] {
        assert_eq!(site.ask("/api/verdicts", &[], Some(&body)).0, status, "{body}");
    }
    server.signal("TERM").succeed();

    assert_eq!(
        sandbox.read("out/verdict_labels.csv"),
        format!("node,label,kind\n20,1,account\n'{WILD_ID},1,account\n")
    );
    let output = sandbox.succeed("replay log.csv --labels out/verdict_labels.csv --out out --overwrite");
    assert_says(&output, &["2, of which 0 matched no node"]);
    assert_eq!(sandbox.read("out/verdicts.jsonl").lines().count(), 3);
}

#[test]
fn with_no_tokens_only_this_machines_own_page_is_answered() {
    let sandbox = finished_run();
    // The address is one kept for documentation, and is refused before anything is bound.
    assert_says(&sandbox.fail("serve out --listen 192.0.2.1:0"), &["needs --tokens"]);
    let mut server = sandbox.spawn(SERVE);
    let (site, body) = (Site::of(&mut server), json!({ "action": "confirm", "nodes": ["5"] }));
    for header in [("Host", "rebound.example"), ("Origin", "http://other.example"), ("Sec-Fetch-Site", "same-site")] {
        assert_eq!(site.ask("/api/cases", &[header], None).0, 403, "{header:?}");
        assert_eq!(site.ask("/api/verdicts", &[header], Some(&body)).0, 403, "{header:?}");
    }
    assert_eq!(site.ask("/api/verdicts", &[("Content-Type", "text/plain")], Some(&body)).0, 415);
    assert_eq!(site.ask("/api/verdicts", &[("X-Forwarded-User", "ada"), ("Origin", &site.0)], Some(&body)).0, 200);
    assert_says(&sandbox.read("out/verdicts.jsonl"), &[r#""id":1,"#, r#""by":"local""#]);
}

#[test]
fn a_verdict_records_its_tokens_name_or_the_user_that_a_trusted_proxy_names() {
    let sandbox = finished_run();
    sandbox.write("short", "ada=secret");
    let refusal = sandbox.fail(&format!("{SERVE} --tokens short"));
    assert!(refusal.contains("short, line 1") && !refusal.contains("secret"), "{refusal}");

    sandbox.write("tokens", "\u{feff}# The team\r\nada = 0123456789abcdef\r\ngate=fedcba9876543210==\r\n");
    let mut server = sandbox.spawn(&format!("{SERVE} --tokens tokens --trusted-proxy gate"));
    let (site, body) = (Site::of(&mut server), json!({ "action": "confirm", "nodes": ["5"] }));
    let by = |token: &str, user: &str| {
        let (status, text) = site.ask(
            "/api/verdicts",
            &[("Authorization", &format!("Bearer {token}")), ("X-Forwarded-User", user)],
            Some(&body),
        );
        (status, serde_json::from_str::<Value>(&text).unwrap()["by"].clone())
    };
    assert_eq!(by("0123456789abcdef", "eve"), (200, "ada".into()));
    assert_eq!(by("fedcba9876543210==", "grace"), (200, "grace".into()));
    assert_eq!([by("fedcba9876543210==", "").0, by("0123456789abcdeX", "eve").0], [403, 401]);
    assert_eq!(site.ask("/api/cases", &[], None).0, 401);
}
