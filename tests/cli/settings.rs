//! Flags, `EDGEPRINT_` variables and the settings file.

use crate::support::traffic::{self, LABELS, payments};
use crate::support::{Sandbox, assert_says};

fn with_log() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", traffic::csv(&payments(240)));
    sandbox
}

#[test]
fn a_flag_overrides_a_variable_which_overrides_the_file() {
    let mut sandbox = with_log();
    sandbox.write("a.toml", "out = 'out'\noverwrite = true\ntick_events = 10\nedges-topic = 'for run'\nthreads = 1");
    let ticks = |sandbox: &Sandbox, arguments: &str| {
        sandbox.succeed(arguments);
        sandbox.marker("out")["summary"]["ticks"].as_u64().unwrap()
    };
    assert_eq!(ticks(&sandbox, "--config a.toml replay log.csv"), 24);
    sandbox.set("EDGEPRINT_TICK_EVENTS", "20");
    assert_eq!(ticks(&sandbox, "replay log.csv --config a.toml"), 12);
    sandbox.set("EDGEPRINT_CONFIG", "a.toml");
    assert_eq!(ticks(&sandbox, "replay log.csv --tick-events 40"), 6);
    sandbox.set("EDGEPRINT_OVERWRITE", "0");
    assert_says(&sandbox.fail("replay log.csv"), &["--overwrite"]);
}

#[test]
fn columns_may_be_a_table_in_the_file() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", "debtor,creditor\na,b\n");
    sandbox.write("a.toml", "[columns]\nsrc = 'debtor'\ndst = 2\n");
    assert_says(&sandbox.succeed("replay log.csv --out out --config a.toml"), &["2 nodes"]);
}

#[test]
fn a_wrong_settings_file_is_refused_by_name() {
    for (settings, cause) in [
        ("windwo = '1d'", "did you mean \"window\""),
        ("[engine]\nwindow = '1d'", "\"engine\" is not a setting"),
        ("window = 30", "with its unit"),
        ("tolerance = -1", "from 0 to 1"),
        ("detector = 'best'", "possible values: wide, refi"),
        ("tick-events = 1\ntick_events = 2", "set twice"),
        ("window: 1d", "line 1"),
    ] {
        let sandbox = with_log();
        sandbox.write("a.toml", settings);
        assert_says(&sandbox.fail("replay log.csv --out out --config a.toml"), &["a.toml", cause]);
    }
    assert_says(&with_log().fail("replay log.csv --out out --config absent.toml"), &["absent.toml", "No such file"]);
}

#[test]
fn a_wrong_flag_is_refused_by_name() {
    for flag in ["--windwo 1d", "--window 0s", "--threads 0", "--columns sender=a", "--columns src=0"] {
        let name = flag.split(' ').next().unwrap();
        assert_says(&with_log().fail(&format!("replay log.csv --out out {flag}")), &[name]);
    }
}

#[test]
fn a_misspelt_variable_is_refused_and_a_foreign_one_is_noted() {
    let mut sandbox = with_log();
    sandbox.set("EDGEPRINT_DATA", "anything");
    assert!(!sandbox.succeed("replay log.csv --out one").contains("EDGEPRINT_"));
    sandbox.set("EDGEPRINT_SERVICE_HOST", "anything");
    assert_says(&sandbox.succeed("replay log.csv --out two"), &["EDGEPRINT_SERVICE_HOST is not a setting"]);
    sandbox.set("EDGEPRINT_SEED", "many");
    assert_says(&sandbox.fail("replay log.csv --out three"), &["EDGEPRINT_SEED", "many"]);
    sandbox.set("EDGEPRINT_WINDOWS", "1d");
    assert_says(&sandbox.fail("replay log.csv --out three"), &["did you mean EDGEPRINT_WINDOW?"]);
}

#[test]
fn the_example_for_replay_holds_the_defaults() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", traffic::csv(&payments(3000)));
    sandbox.write("labels.csv", LABELS);
    sandbox.write("replay.toml", include_str!("../../config/replay.toml"));
    sandbox.succeed("replay log.csv --labels labels.csv --out plain");
    sandbox.succeed("replay log.csv --labels labels.csv --out configured --config replay.toml");
    sandbox.assert_same_results("plain", "configured");
}

#[test]
fn every_option_is_documented() {
    let manual = include_str!("../../docs/settings.md");
    for command in [
        "demo", "check", "replay", "run", "publish", "generate", "eval", "backtest", "train", "serve", "explain",
        "suggest", "forget",
    ] {
        let help = Sandbox::new().succeed(&format!("{command} -h"));
        let options = help.lines().filter_map(|line| line.strip_prefix("      --")?.split(' ').next());
        let missing: Vec<&str> = options.filter(|option| !manual.contains(&format!("`--{option}"))).collect();
        assert!(help.contains("      --threads") && missing.is_empty(), "{command}: {missing:?}");
    }
}
