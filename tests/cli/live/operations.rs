//! Security, lag, logs, readiness and the upkeep of files.

use std::path::PathBuf;
use std::{env, fs};

use serde_json::Value;

use super::Deployment;
use crate::support::traffic::{self, Payment, payments};
use crate::support::{Sandbox, assert_says, wait_until};

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn tls_with_scram_works_and_the_password_is_written_nowhere() {
    let (mut live, home) = (Deployment::new(1), PathBuf::from(env::var("EDGEPRINT_TEST_BROKER_HOME").unwrap()));
    let settings = |password: &str| {
        let certificate = home.join("certificate.pem");
        format!(
            "security.protocol=SASL_SSL\nssl.ca.location={}\nsasl.mechanism=SCRAM-SHA-512\n\
             sasl.username=tester\nsasl.password={password}\ncompression.type=gzip\n",
            certificate.display()
        )
    };
    live.sandbox.set("EDGEPRINT_BROKERS", fs::read_to_string(home.join("secure-address")).unwrap().trim());
    live.sandbox.set("PASSWORD", "open-sesame");
    live.sandbox.write("secret", "open-sesame\n");
    live.sandbox.write("file.properties", settings("${file:secret}"));
    live.sandbox.write("env.properties", settings("${env:PASSWORD}"));
    live.sandbox.write("wrong.properties", settings("not-sesame"));
    live.sandbox.write("log.csv", traffic::csv(&payments(100)));

    live.sandbox.succeed(&format!("publish log.csv --topic {} --kafka-config file.properties", live.edges.name));
    let mut service = live.start("--window all --kafka-config env.properties");
    service.await_metric("events_total", 100);
    let mut written = service.get("/metrics") + &service.signal("TERM").succeed() + &live.sandbox.read("live/run.json");
    live.assert_topics_match_tables();
    let refusal = live.sandbox.fail("run --out live --window all --kafka-config wrong.properties --broker-timeout 3s");
    assert_says(&refusal, &["Authentication failed"]);
    written.extend(
        live.sandbox
            .list("live/state")
            .iter()
            .map(|path| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()),
    );
    assert!(!(written + &refusal).contains("sesame"));
}

#[test]
fn a_kafka_setting_that_is_wrong_or_would_break_delivery_is_refused_without_its_value() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", traffic::csv(&payments(1)));
    for (line, cause) in [
        ("isolation.level=sesame", "isolation.level cannot be set"),
        ("sasl.pasword = sesame", "no setting sasl.pasword"),
        ("linger.ms=sesame", "linger.ms"),
        ("sasl.password: sesame==", "expected key=value"),
        ("sesame", "expected key=value"),
        ("sasl.password=${env:NOT_SET_ANYWHERE}", "NOT_SET_ANYWHERE"),
    ] {
        sandbox.write("kafka.properties", format!("# comment\r\n{line}\r\n"));
        let output = sandbox.fail("publish log.csv --topic t --kafka-config kafka.properties");
        assert_says(&output, &["kafka.properties, line 2", cause]);
        assert!(!output.contains("sesame"), "{output}");
    }
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn lag_shows_in_the_group_and_sustained_rejections_fail_readiness() {
    let live = Deployment::new(1);
    live.edges.send(payments(50).into_iter().map(Payment::json));
    let mut service = live.start("--window all --group watched --log-format json");
    wait_until("the group's offset", || (live.edges.committed("watched") == Some(50)).then_some(()));
    service.await_metric(&format!("lag_records{{topic=\"{}\"}}", live.edges.name), 0);

    // Every metric that the dashboard and the rules use is served.
    live.edges.send(["{oops"; 50]);
    assert_says(&service.await_readiness("503"), &["records were rejected"]);
    let metrics = service.get("/metrics");
    let used = concat!(
        include_str!("../../../config/grafana/dashboard.json"),
        include_str!("../../../config/prometheus/rules.yml")
    );
    for name in used
        .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|word| word.starts_with("edgeprint_"))
    {
        assert_says(&metrics, &[&format!("# TYPE {} ", name.trim_end_matches("_bucket"))]);
    }
    assert_says(&service.get("/health"), &["200 OK"]);
    let log = service.output();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["level"] == "WARN" && line["cause"] == "broken_json"), "{log}");
}

#[test]
#[cfg_attr(not(has_kafka), ignore = "needs Kafka: run scripts/test")]
fn parts_are_filed_by_date_and_deleted_after_their_retention() {
    let live = Deployment::new(1);
    live.edges.send(payments(10_000).into_iter().map(Payment::json));
    live.catch_up("--window 1d");
    let dated = |date: &str| live.sandbox.table(&format!("live/scores/date={date}"));
    for date in ["2023-11-14", "2023-11-15", "2023-11-16"] {
        assert!(dated(date).iter().all(|row| row["timestamp"].as_str().unwrap().starts_with(date)));
    }
    let last = dated("2023-11-16");
    live.catch_up("--window 1d --retention 1ms");
    assert!(!last.is_empty() && live.sandbox.table("live/scores") == last);
}
