//! Each view of `serve`, in a real browser.

use std::fs;

use super::browser::{Browser, ENTER, ESCAPE};
use super::{Site, WILD_ID, finished_run};
use crate::support::{assert_says, wait_until};

#[test]
#[cfg_attr(not(has_browser), ignore = "needs Chromium: name it in EDGEPRINT_TEST_BROWSER")]
fn a_named_user_finds_a_node_and_gives_a_verdict_and_all_text_stays_text() {
    let (sandbox, browser) = (finished_run(), Browser::start());
    sandbox.write("tokens", "ada=0123456789abcdef\n");
    let mut server = sandbox.spawn("serve out --listen 127.0.0.1:0 --tokens tokens");
    browser.open(&Site::of(&mut server).0);
    browser.await_text("Your token");
    browser.evaluate("document.getElementById('token').focus()");
    browser.press(&format!("0123456789abcdef{ENTER}"));
    browser.await_text("Highest node");

    browser.press(&format!("f=b{ENTER}"));
    browser.await_text("1 case\n");
    browser.click("Export CSV");
    let exported = wait_until("the export", || fs::read_to_string(browser.downloads.path().join("cases.csv")).ok());
    assert!(exported.starts_with("case_id,status,") && exported.lines().count() == 2, "{exported}");

    browser.press(&format!("{ESCAPE}/{WILD_ID}{ENTER}"));
    assert_says(&browser.await_text("Against the population"), &[WILD_ID, "Score over time", "Paid in by", "others"]);
    browser.press(&format!("n<b>seen</b>{ESCAPE}s"));
    assert_says(&browser.await_text("Verdicts"), &["<b>seen</b>", "ada", "for 7 days", "snoozed"]);
    browser.click("Undo");
    browser.await_text("Undid verdict 1");
    assert_eq!(
        browser.evaluate("[document.title, document.querySelectorAll('main img, main b').length]"),
        serde_json::json!(["Edgeprint", 0])
    );
    let outside = "performance.getEntriesByType('resource').filter((it) => !it.name.startsWith(origin)).length";
    assert_eq!(browser.evaluate(outside), 0);

    browser.click("Support set");
    browser.await_text("Anomalous: 3");
}

#[test]
#[cfg_attr(not(has_browser), ignore = "needs Chromium: name it in EDGEPRINT_TEST_BROWSER")]
fn another_site_in_the_same_browser_can_neither_read_nor_post() {
    let (sandbox, browser) = (finished_run(), Browser::start());
    let mut server = sandbox.spawn("serve out --listen 127.0.0.1:0");
    let Site(ours) = Site::of(&mut server);
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let other = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            use std::io::{Read, Write};
            drop(stream.read(&mut [0; 4096]));
            drop(stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 5\r\n\r\nother"));
        }
    });
    browser.open(&other);
    browser.await_text("other");
    let post = r#"method: 'POST', body: '{"action": "confirm", "nodes": ["5"]}'"#;
    for request in [
        format!("'{ours}/api/cases'"),
        format!("'{ours}/api/verdicts', {{{post}, mode: 'no-cors'}}"),
        format!("'{ours}/api/verdicts', {{{post}, headers: {{'Content-Type': 'application/json'}}}}"),
    ] {
        assert_eq!(browser.evaluate(&format!("fetch({request}).then(() => 'answered', () => 'blocked')")), "blocked");
    }
    assert_eq!(sandbox.read("out/verdicts.jsonl"), "");
}
