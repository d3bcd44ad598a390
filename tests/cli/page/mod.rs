//! The page and its API.

mod api;
pub mod browser;
pub mod connections;
mod kinds;
mod views;

use serde_json::Value;

use crate::support::traffic::{self, LABELS, payments};
use crate::support::{Process, Sandbox, wait_until};

const SERVE: &str = "serve out --listen 127.0.0.1:0";

/// An id that a page or a spreadsheet would run, if it could.
pub const WILD_ID: &str = "=<img src=x onerror=document.title=1>&/../#?";

/// A finished run in `out`, whose node 3 is called [`WILD_ID`]. Every node that is not confirmed alerts.
fn finished_run() -> Sandbox {
    let sandbox = Sandbox::new();
    let log = traffic::csv(&payments(2000)) + "=a,=b,1700000000,1\n";
    sandbox.write("log.csv", log.replace("\n3,", &format!("\n{WILD_ID},")).replace(",3,", &format!(",{WILD_ID},")));
    sandbox.write("labels.csv", LABELS);
    sandbox.succeed("replay log.csv --labels labels.csv --threshold 0 --out out");
    sandbox
}

/// Where a process serves.
pub struct Site(pub String);

impl Site {
    pub fn of(server: &mut Process) -> Self {
        Self(wait_until("the address", || {
            assert!(!server.has_ended(), "the server ended:\n{}", server.output());
            Some(format!("http://{}", server.output().split_once("http://")?.1.split_once('\n')?.0))
        }))
    }

    /// The status and the text of an answer. With a `body`, the request is a POST.
    pub fn ask(&self, path: &str, headers: &[(&str, &str)], body: Option<&Value>) -> (u16, String) {
        let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into();
        let mut request = ureq::http::Request::builder().uri(format!("{}{path}", self.0));
        request = request.method(if body.is_some() { "POST" } else { "GET" });
        for &(name, value) in headers {
            request = request.header(name, value);
        }
        if headers.iter().all(|&(name, _)| name != "Content-Type") {
            request = request.header("Content-Type", "application/json");
        }
        let mut answer = agent.run(request.body(body.map(Value::to_string).unwrap_or_default()).unwrap()).unwrap();
        (answer.status().as_u16(), answer.body_mut().read_to_string().unwrap())
    }

    #[track_caller]
    fn succeed(&self, path: &str, body: Option<&Value>) -> Value {
        let (status, text) = self.ask(path, &[], body);
        assert_eq!(status, 200, "{path}: {text}");
        serde_json::from_str(&text).unwrap()
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.succeed(path, None)
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        self.succeed(path, Some(&body))
    }
}
