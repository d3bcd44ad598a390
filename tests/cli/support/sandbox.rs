//! A scratch folder in which the binary runs.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

use super::{Process, Row, read_table};

pub struct Sandbox {
    folder: TempDir,
    /// `HOME` of every command. It is outside `folder`, which a test may use as `--out`.
    home: TempDir,
    variables: Vec<(String, String)>,
}

impl Sandbox {
    pub fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), home: TempDir::new().unwrap(), variables: Vec::new() }
    }

    /// Sets an environment variable for every later command.
    pub fn set(&mut self, name: &str, value: &str) {
        self.variables.push((name.into(), value.into()));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Returns `XDG_STATE_HOME` of every command.
    pub fn get_state_directory(&self) -> PathBuf {
        self.home.path().join("state")
    }

    /// Returns the paths of the keys that commands have generated.
    pub fn list_generated_keys(&self) -> Vec<PathBuf> {
        self.list(self.get_state_directory().join("edgeprint/keys").to_str().unwrap())
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Starts `edgeprint` with arguments that are split at spaces.
    pub fn spawn(&self, arguments: &str) -> Process {
        self.spawn_after("true", arguments)
    }

    /// As [`Self::spawn`], in a shell that has run `prelude`.
    pub fn spawn_after(&self, prelude: &str, arguments: &str) -> Process {
        let mut command = Command::new("sh");
        command.args(["-c", &format!("ulimit -c 0; {prelude}; exec \"$0\" \"$@\""), env!("CARGO_BIN_EXE_edgeprint")]);
        for (name, _) in env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("EDGEPRINT_")) {
            command.env_remove(name);
        }
        command.env("HOME", self.home.path()).env("XDG_STATE_HOME", self.get_state_directory());
        command.args(arguments.split_whitespace()).envs(self.variables.clone()).current_dir(&self.folder);
        Process::start(command)
    }

    /// Runs a command that must succeed, and gives what it printed.
    #[track_caller]
    pub fn succeed(&self, arguments: &str) -> String {
        self.spawn(arguments).succeed()
    }

    /// Runs a command that must fail with no panic, and gives what it printed.
    #[track_caller]
    pub fn fail(&self, arguments: &str) -> String {
        self.spawn(arguments).fail()
    }

    /// The rows of a Parquet file or of a folder of them.
    pub fn table(&self, name: &str) -> Vec<Row> {
        read_table(&self.path(name))
    }

    /// The paths in a folder, in order.
    pub fn list(&self, name: &str) -> Vec<PathBuf> {
        let mut paths: Vec<_> =
            fs::read_dir(self.path(name)).into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        paths
    }

    /// The `run.json` of an output folder.
    pub fn marker(&self, out: &str) -> Value {
        serde_json::from_slice(&fs::read(self.path(out).join("run.json")).unwrap()).unwrap()
    }

    /// Checks that two output folders hold the same scores and alerts, bit for bit.
    #[track_caller]
    pub fn assert_same_results(&self, left: &str, right: &str) {
        assert!(!self.table(&format!("{left}/final.parquet")).is_empty(), "{left} has no results");
        for name in ["scores", "alerts", "final.parquet"] {
            let [ours, theirs] = [left, right].map(|out| self.table(&format!("{out}/{name}")));
            assert_eq!(ours.len(), theirs.len(), "rows in {name} of {left} and {right}");
            assert_eq!(ours.iter().zip(&theirs).find(|(a, b)| a != b), None, "{name} of {left} and {right}");
        }
    }
}

#[track_caller]
pub fn assert_says(output: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(output.contains(phrase), "{phrase:?} is not in:\n{output}");
    }
}
