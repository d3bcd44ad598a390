//! A running command.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};
use std::{fs, thread};

use tempfile::NamedTempFile;

/// Only a guard against hanging: no test depends on how fast anything is.
const TEST_TIMEOUT: Duration = Duration::from_secs(600);

/// Tries `attempt` until it gives something.
#[track_caller]
pub fn wait_until<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(started.elapsed() < TEST_TIMEOUT, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

/// A child that is killed if it is dropped while running.
pub struct Process {
    child: Child,
    /// Standard output and standard error together.
    output: NamedTempFile,
    /// The rest of its cluster, which is killed with it.
    pub followers: Vec<Process>,
}

impl Process {
    pub fn start(mut command: Command) -> Self {
        let output = NamedTempFile::new().unwrap();
        let stream = || output.as_file().try_clone().unwrap();
        Self { child: command.stdout(stream()).stderr(stream()).spawn().unwrap(), output, followers: Vec::new() }
    }

    pub fn output(&self) -> String {
        fs::read_to_string(&self.output).unwrap()
    }

    /// Sends a signal such as `TERM`.
    pub fn signal(self, name: &str) -> Self {
        let kill = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        self
    }

    #[track_caller]
    pub fn succeed(mut self) -> String {
        let status = self.wait();
        assert!(status.success(), "the command failed with {status}:\n{}", self.output());
        self.output()
    }

    #[track_caller]
    pub fn fail(mut self) -> String {
        let status = self.wait();
        assert!(matches!(status.code(), Some(1 | 2)), "expected a clean failure, got {status}:\n{}", self.output());
        self.output()
    }

    /// The service's whole answer to a GET, once it has said where it listens.
    pub fn get(&mut self, path: &str) -> String {
        wait_until("the service to answer", || {
            assert!(!self.has_ended(), "the service ended:\n{}", self.output());
            self.try_get(path)
        })
    }

    fn try_get(&self, path: &str) -> Option<String> {
        let address = self.output().split_once("http://")?.1.split_once(['\n', '"'])?.0.to_owned();
        let (mut stream, mut answer) = (TcpStream::connect(&address).ok()?, String::new());
        write!(stream, "GET {path} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n").ok()?;
        stream.read_to_string(&mut answer).ok().map(|_| answer)
    }

    /// Waits until the service's metric `name` has exactly this value.
    #[track_caller]
    pub fn await_metric(&mut self, name: &str, value: usize) {
        let wanted = format!("edgeprint_{name} {value}");
        wait_until(&wanted, || self.get("/metrics").lines().any(|line| line == wanted).then_some(()));
    }

    /// Waits until `/ready` has this status.
    #[track_caller]
    pub fn await_readiness(&mut self, status: &str) -> String {
        wait_until(status, || {
            Some(self.get("/ready")).filter(|answer| answer.starts_with(&format!("HTTP/1.1 {status}")))
        })
    }

    /// Whether the service is listening, and says that it is ready.
    pub fn is_ready(&mut self) -> bool {
        thread::sleep(Duration::from_millis(10));
        self.try_get("/ready").is_some_and(|answer| answer.starts_with("HTTP/1.1 200"))
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn wait(&mut self) -> ExitStatus {
        wait_until("the command to end", || self.child.try_wait().unwrap())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
