//! Avro and Protobuf, made and read by Confluent's own client through a real registry.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::{env, thread};

use serde_json::{Value, json};

use super::Deployment;
use super::payments::with_traffic;
use crate::limits::CAPS;
use crate::payments::DETAILS;
use crate::support::traffic::{self, payments};
use crate::support::{Process, assert_says, column, wait_until};

const MAPPED: &str = "--window all --columns src=payer.account,dst=payee.account,timestamp=booked_at,amount=amount|sum";

pub fn registry() -> String {
    env::var("EDGEPRINT_TEST_REGISTRY").expect("scripts/test names its registry in EDGEPRINT_TEST_REGISTRY")
}

fn confluent(arguments: &[&str]) -> String {
    let mut command = Command::new(env::var("EDGEPRINT_TEST_PYTHON").unwrap());
    command.args(["-W", "ignore", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/confluent/client.py")]).args(arguments);
    Process::start(command).succeed()
}

/// Topics that hold the same edges and labels, as `format` writes them.
fn filled(format: &str, events: usize) -> Deployment {
    let deployment = Deployment::new(1);
    let Deployment { sandbox, edges, labels, .. } = &deployment;
    let verdicts =
        [(0, true), (1, true), (10, false)].map(|(node, label)| json!({ "node": node.to_string(), "label": label }));
    let verdicts: String = verdicts.iter().map(|verdict| format!("{verdict}\n")).collect();
    for (kind, topic, lines) in [("edges", edges, traffic::json_lines(&payments(events))), ("labels", labels, verdicts)]
    {
        sandbox.write(kind, &lines);
        match format {
            "json" => topic.send(lines.lines()),
            _ => drop(confluent(&[format, kind, &topic.name, sandbox.path(kind).to_str().unwrap()])),
        }
    }
    deployment
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn avro_and_protobuf_give_the_results_of_json_through_a_change_of_schema() {
    let plain = filled("json", 6000);
    plain.catch_up("--window all");
    assert!(!plain.sandbox.table("live/alerts").is_empty());
    for (format, name) in [("avro", "Avro"), ("protobuf", "Protobuf")] {
        let (deployment, options) = (filled(format, 6000), format!("{MAPPED} --schema-registry {}", registry()));
        let checked = deployment.sandbox.succeed(&format!("check {options}"));
        assert_says(&checked, &[&format!("{name}, as src=payer.account"), "Events    6,000", "Labels    3"]);
        assert_says(&deployment.catch_up(&format!("{options} --alerts-format avro")), &["Rejected  0"]);
        let theirs = deployment.sandbox.path("live");
        plain.sandbox.assert_same_results("live", theirs.to_str().unwrap());

        assert_avro_alerts(&deployment, plain.sandbox.table("live/alerts"));
    }
}

/// Checks that the alerts topic, as Confluent's client reads it, holds these `rows`.
fn assert_avro_alerts(deployment: &Deployment, rows: Vec<Value>) {
    // Python writes a score with all the digits of a 64-bit number.
    let rounded = |mut alert: Value| {
        let round = |number: &mut Value| *number = json!(number.as_f64().unwrap() as f32);
        ["score", "threshold"].into_iter().for_each(|column| round(&mut alert[column]));
        for column in ["fingerprint", "model_inputs"] {
            alert[column].as_array_mut().unwrap().iter_mut().for_each(round);
        }
        alert
    };
    let sent = confluent(&["alerts", &deployment.alerts.name]);
    let sent: Vec<_> = sent.lines().map(|line| rounded(serde_json::from_str(line).unwrap())).collect();
    assert_eq!(sent, rows.into_iter().map(rounded).collect::<Vec<_>>());
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn avro_alerts_carry_kinds_things_declines_and_reversals() {
    let live = with_traffic(2000);
    let options = format!("{DETAILS} --shared-in-clear");
    live.sandbox.succeed(&format!("publish edges.csv --topic {} {options}", live.edges.name));
    live.catch_up(&format!("{options} --window all --alerts-format avro --schema-registry {}", registry()));
    let alerts = live.sandbox.table("live/alerts");
    assert_says(
        &json!(alerts).to_string(),
        &[r#""merchant""#, "device:dev-", r#""declined":true"#, r#""reverses":"T"#],
    );
    assert_avro_alerts(&live, alerts);
}

/// Passes connections on to the real registry.
fn forward(listener: TcpListener, address: String) {
    for client in listener.incoming().flatten() {
        let server = TcpStream::connect(&address).unwrap();
        let back = (server.try_clone().unwrap(), client.try_clone().unwrap());
        for (mut from, mut to) in [(client, server), back] {
            thread::spawn(move || io::copy(&mut from, &mut to));
        }
    }
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn a_registry_that_is_down_is_waited_for_even_across_a_restart() {
    let (deployment, real) = (filled("avro", 300), registry());
    let address = real.split('/').nth(2).unwrap().to_owned();
    // Until connections are accepted, each request times out.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = real.replace(&address, &listener.local_addr().unwrap().to_string());
    let start = || deployment.sandbox.spawn(&format!("run --out live {MAPPED} --schema-registry {url}"));

    let mut service = start();
    wait_until("the wait", || service.get("/ready").contains("waiting for the schema registry").then_some(()));
    assert_says(&service.signal("TERM").succeed(), &["Events    0", "Rejected  0"]);

    let mut service = start();
    wait_until("the wait", || service.get("/ready").contains("waiting for the schema registry").then_some(()));
    thread::spawn(move || forward(listener, address));
    service.await_metric("events_total", 300);
    service.await_readiness("200");
    assert_says(&service.signal("TERM").succeed(), &["Labels    3", "Rejected  0"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn bad_messages_are_rejected_within_the_limits() {
    let deployment = Deployment::new(1);
    let register = |language: &str, schema: &str| {
        let url = format!("{}/subjects/{}-{language}/versions", registry(), deployment.edges.name);
        let body = json!({ "schemaType": language, "schema": schema }).to_string();
        let answer = ureq::post(url).content_type("application/json").send(body).unwrap().body_mut().read_to_vec();
        let id = serde_json::from_slice::<Value>(&answer.unwrap()).unwrap()["id"].as_u64().unwrap() as u32;
        move |body: &[u8]| [&[0], &id.to_be_bytes()[..], body].concat()
    };
    let avro = register(
        "AVRO",
        r#"{"type": "record", "name": "Link", "fields": [
            {"name": "src", "type": "string"}, {"name": "dst", "type": "string"}, {"name": "amount", "type": "float"},
            {"name": "gaps", "type": {"type": "array", "items": "null"}}, {"name": "next", "aliases": ["later"], "type": ["null", "Link"]}]}"#,
    );
    let protobuf = register("PROTOBUF", r#"syntax = "proto3"; message Link { string src = 1; string dst = 2; }"#);
    let described = register("JSON", r#"{"$schema": "http://json-schema.org/draft-07/schema", "type": "object"}"#);
    let link = b"\x02a\x02b\0\0\0\0\0";
    deployment.edges.send_bytes([
        avro(&[&link[..], b"\0"].concat()),
        protobuf(b"\0\x0a\x01b\x12\x01c"),
        described(br#"{"src": "c", "dst": "d"}"#),
        avro(&link[..5]),
        avro(b"\x02a\x02b\0\0\xc0\x7f\0\0"),
        // A list of 2^40 nulls, and a chain of 100,000 links.
        avro(b"\x02a\x02b\0\0\0\0\x80\x80\x80\x80\x80\x40\0\0"),
        avro(&[&link[..], b"\x02"].concat().repeat(100_000)),
        // Each link goes by two names, which doubles all below it.
        avro(&[[&link[..], b"\x02"].concat().repeat(50), link.into(), vec![0]].concat()),
        protobuf(b"\x02\x08"),
        b"\0\x7f\xff\xff\xff".into(),
        avro(&[0; 1 << 20]),
    ]);
    let options = format!("run --out live --until-end --window all --threads 2 --schema-registry {}", registry());
    assert_says(&deployment.sandbox.spawn_after(CAPS, &options).succeed(), &["Events    3"]);
    let broken = "broken_message";
    let expected = [broken, "bad_amount", broken, broken, broken, broken, "no_schema", "oversized"];
    assert_eq!(column(&deployment.sandbox.table("live/rejected"), "cause"), expected);
    assert_says(&deployment.sandbox.fail("check"), &["needs --schema-registry"]);
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn credentials_reach_the_registry_and_nothing_else() {
    let mut deployment = Deployment::new(1);
    deployment.edges.send_bytes([b"\0\0\0\0\x01".into()]);
    deployment.sandbox.set("SECRET", "tester:open-sesame");
    deployment.sandbox.write("kafka.properties", "basic.auth.user.info=${env:SECRET}\n");
    // A mock, since the real registry runs without users.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let refusing = thread::spawn(move || {
        let (mut client, _) = listener.accept().unwrap();
        let request: Vec<_> =
            BufReader::new(&client).lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
        client.write_all(b"HTTP/1.1 401 Unauthorized\r\nContent-Length: 0\r\n\r\n").unwrap();
        request.join("\n")
    });
    let run = "run --out live --until-end --window all --kafka-config kafka.properties --schema-registry";
    let refused = deployment.sandbox.fail(&format!("{run} http://{address}"));
    let misplaced = deployment.sandbox.fail(&format!("{run} http://tester:open-sesame@{address}"));
    assert_says(&refusing.join().unwrap(), &["Basic dGVzdGVyOm9wZW4tc2VzYW1l"]);
    for output in [refused, misplaced] {
        assert_says(&output, &["basic.auth.user.info"]);
        assert!(!output.contains("open-sesame") && !output.contains("dGVzdGVy"), "{output}");
    }
}
