//! Chromium, driven through ChromeDriver.

use std::env;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::Site;
use crate::support::{Process, assert_says, wait_until};

pub const ENTER: &str = "\u{e007}";
pub const ESCAPE: &str = "\u{e00c}";

pub struct Browser {
    session: Site,
    _driver: Process,
    pub downloads: TempDir,
}

/// Starts ChromeDriver, and returns it with its port.
fn start_driver() -> (Process, String) {
    let spawn_driver = || {
        let mut command = Command::new("chromedriver");
        command.arg("--port=0");
        Process::start(command)
    };
    let mut driver = spawn_driver();
    let port = wait_until("ChromeDriver's port", || {
        if driver.has_ended() {
            // It takes a free IPv6 port, and exits if another socket has the same IPv4 port.
            assert_says(&driver.output(), &["IPv4 port not available"]);
            driver = spawn_driver();
        }
        Some(driver.output().split_once("successfully on port ")?.1.split_once('.')?.0.to_owned())
    });
    (driver, port)
}

impl Browser {
    pub fn start() -> Self {
        let ((driver, port), downloads) = (start_driver(), TempDir::new().unwrap());
        let mut arguments =
            vec!["--headless", "--disable-gpu", "--disable-background-networking", "--window-size=1280,900"];
        // Chromium's sandbox refuses to run as root.
        arguments.extend((downloads.path().metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
        let options = json!({
            "binary": env::var("EDGEPRINT_TEST_BROWSER").unwrap(),
            "args": arguments,
            "prefs": { "download.default_directory": downloads.path() },
        });
        let driven = Site(format!("http://127.0.0.1:{port}/session"));
        let session = driven.post("", json!({ "capabilities": { "alwaysMatch": { "goog:chromeOptions": options } } }));
        let session = Site(format!("{}/{}", driven.0, session["value"]["sessionId"].as_str().unwrap()));
        Self { session, _driver: driver, downloads }
    }

    pub fn open(&self, url: &str) {
        self.session.post("/url", json!({ "url": url }));
    }

    /// The value of a script, which may be a promise.
    pub fn evaluate(&self, script: &str) -> Value {
        self.session.post("/execute/sync", json!({ "script": format!("return {script}"), "args": [] }))["value"].take()
    }

    /// Waits until the page shows `phrase`, and gives all that it shows.
    #[track_caller]
    pub fn await_text(&self, phrase: &str) -> String {
        let text = || self.evaluate("document.body.innerText").as_str().map(String::from);
        wait_until(phrase, || text().filter(|text| text.contains(phrase)))
    }

    /// Clicks the link or the button whose text starts with `text`.
    pub fn click(&self, text: &str) {
        let path = format!("(//a | //button)[starts-with(., '{text}')]");
        let found = self.session.post("/element", json!({ "using": "xpath", "value": path }));
        let element = found["value"].as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.session.post(&format!("/element/{element}/click"), json!({}));
    }

    /// Presses each key in turn.
    pub fn press(&self, keys: &str) {
        let press = |key| ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key }));
        let actions: Vec<_> = keys.chars().flat_map(press).collect();
        self.session.post("/actions", json!({ "actions": [{ "type": "key", "id": "keys", "actions": actions }] }));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        drop(agent.delete(&self.session.0).call());
    }
}
