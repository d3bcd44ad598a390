//! Where the hash key of shared identifiers is stored, and how it is found again.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::privacy::{LOG, REPLAY, things};
use crate::erasure::assert_gone;
use crate::support::{Sandbox, assert_says};

const KEY: &str = "0123456789abcdef0123456789abcdef";

fn create_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", LOG);
    sandbox
}

/// Returns a sandbox with a finished replay in `out`, and the path of its generated key.
fn create_replay() -> (Sandbox, PathBuf) {
    let sandbox = create_sandbox();
    sandbox.succeed(&format!("{REPLAY} --out out"));
    let [key_path] = sandbox.list_generated_keys().try_into().unwrap();
    (sandbox, key_path)
}

/// Returns a sandbox with a finished replay in `out` whose key is `out/shared.key`, as earlier releases stored it.
fn create_legacy_replay() -> Sandbox {
    let sandbox = create_sandbox();
    sandbox.write("out/shared.key", KEY);
    sandbox.succeed(&format!("{REPLAY} --out out --shared-key out/shared.key"));
    sandbox
}

fn get_mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn replay_and_demo_store_generated_key_outside_output_directory() {
    for command in [REPLAY, "demo"] {
        let sandbox = create_sandbox();
        let output = sandbox.succeed(&format!("{command} --out out"));
        let [key_path] = sandbox.list_generated_keys().try_into().unwrap();
        assert_says(&output, &[key_path.to_str().unwrap()]);
        assert_gone(&sandbox.path("out"), &fs::read_to_string(key_path).unwrap());
    }
}

#[test]
fn generated_key_is_private() {
    let (_sandbox, key_path) = create_replay();
    assert_eq!([get_mode(&key_path), get_mode(key_path.parent().unwrap())], [0o600, 0o700]);
}

#[test]
fn key_directory_defaults_to_home() {
    let sandbox = create_sandbox();
    sandbox.spawn_after("unset XDG_STATE_HOME; HOME=$PWD/home", &format!("{REPLAY} --out out")).succeed();
    assert_eq!(sandbox.list("home/.local/state/edgeprint/keys").len(), 1);
}

#[test]
fn each_output_directory_gets_its_own_key() {
    let (sandbox, _) = create_replay();
    sandbox.succeed(&format!("{REPLAY} --out second"));
    let hashes = things(&sandbox, "out");
    assert!(hashes.len() == 2 && hashes.is_disjoint(&things(&sandbox, "second")));
}

#[test]
fn generated_key_works_as_shared_key_option() {
    let (sandbox, key_path) = create_replay();
    sandbox.succeed(&format!("{REPLAY} --out given --shared-key {}", key_path.display()));
    assert_eq!(things(&sandbox, "given"), things(&sandbox, "out"));
}

#[test]
fn given_key_is_not_stored() {
    let sandbox = create_sandbox();
    sandbox.write("key", KEY);
    sandbox.succeed(&format!("{REPLAY} --out out --shared-key key"));
    assert_gone(&sandbox.path("out"), KEY);
    assert!(!sandbox.get_state_directory().exists());
}

#[test]
fn short_key_is_refused() {
    let sandbox = create_sandbox();
    sandbox.write("short.key", "secret\n");
    assert_says(&sandbox.fail(&format!("{REPLAY} --shared-key short.key --out out")), &["short.key", "16 bytes"]);
}

#[test]
fn overwrite_keeps_hashes_in_moved_directory() {
    let (sandbox, _) = create_replay();
    let expected = things(&sandbox, "out");
    fs::rename(sandbox.path("out"), sandbox.path("moved")).unwrap();
    sandbox.succeed(&format!("{REPLAY} --out moved --overwrite"));
    assert_eq!(things(&sandbox, "moved"), expected);
}

#[test]
fn key_survives_overwrite_by_run_without_shared_columns() {
    let (sandbox, _) = create_replay();
    let expected = things(&sandbox, "out");
    sandbox.succeed("replay log.csv --out out --overwrite");
    sandbox.succeed(&format!("{REPLAY} --out out --overwrite"));
    assert_eq!(things(&sandbox, "out"), expected);
}

#[test]
fn unfinished_replay_resumes_under_generated_key() {
    let sandbox = create_sandbox();
    let replay = format!("{REPLAY} --out out --checkpoint");
    assert_eq!(sandbox.spawn_after("export EDGEPRINT_TEST_CRASH=checkpoint-named:1", &replay).wait().code(), None);
    assert_says(&sandbox.succeed(&replay), &["resuming"]);
    assert_eq!(sandbox.list_generated_keys().len(), 1);
}

#[test]
fn forget_by_value_finds_generated_key_of_moved_directory() {
    let (sandbox, _) = create_replay();
    fs::rename(sandbox.path("out"), sandbox.path("moved")).unwrap();
    assert_says(&sandbox.succeed("forget 4111111111111111 --out moved"), &["Forgotten    card"]);
}

#[test]
fn check_stores_no_key() {
    let sandbox = create_sandbox();
    sandbox.succeed(&REPLAY.replace("replay", "check"));
    assert!(!sandbox.get_state_directory().exists());
}

#[test]
fn missing_key_is_replaced_on_overwrite() {
    let (sandbox, key_path) = create_replay();
    fs::remove_file(key_path).unwrap();
    sandbox.succeed(&format!("{REPLAY} --out out --overwrite"));
    assert_eq!(sandbox.list_generated_keys().len(), 1);
}

#[test]
fn missing_key_is_not_replaced_when_forgotten_hashes_would_change() {
    let (sandbox, key_path) = create_replay();
    sandbox.succeed("forget 4111111111111111 --out out");
    fs::remove_file(&key_path).unwrap();
    for command in [REPLAY, "backtest log.csv --shared card=pan --label-column amount"] {
        let output = sandbox.fail(&format!("{command} --out out --overwrite"));
        assert_says(&output, &[key_path.to_str().unwrap(), "--shared-key"]);
    }
}

#[test]
fn unusable_state_directory_is_refused_before_output_is_written() {
    let sandbox = create_sandbox();
    symlink("out", sandbox.path("link")).unwrap();
    fs::create_dir(sandbox.path("out")).unwrap();
    for (prelude, cause) in [
        ("unset HOME XDG_STATE_HOME", "neither XDG_STATE_HOME nor HOME"),
        ("XDG_STATE_HOME=$PWD/log.csv", "log.csv/edgeprint/keys"),
        ("XDG_STATE_HOME=$PWD/out/home", "is inside --out"),
        ("XDG_STATE_HOME=$PWD/absent/../link/home", "is inside --out"),
    ] {
        assert_says(&sandbox.spawn_after(prelude, &format!("{REPLAY} --out out")).fail(), &[cause, "--shared-key"]);
        assert!(sandbox.list("out").is_empty());
    }
}

#[test]
fn demo_with_given_key_needs_no_state_directory() {
    let sandbox = Sandbox::new();
    sandbox.write("key", KEY);
    sandbox.spawn_after("unset HOME XDG_STATE_HOME", "demo --out out --shared-key key").succeed();
}

#[test]
fn overwrite_uses_legacy_key_and_advises_moving_it() {
    let sandbox = create_legacy_replay();
    let expected = things(&sandbox, "out");
    assert_says(&sandbox.succeed(&format!("{REPLAY} --out out --overwrite")), &["out/shared.key", "move it"]);
    assert_eq!(things(&sandbox, "out"), expected);
}

#[test]
fn forget_by_value_uses_legacy_key() {
    assert_says(&create_legacy_replay().succeed("forget 4111111111111111 --out out"), &["Forgotten    card"]);
}

#[test]
fn forgotten_list_holds_no_digest_of_a_raw_value() {
    let (sandbox, _) = create_replay();
    sandbox.succeed("forget 4111111111111111 --kind card --out out");
    let list: serde_json::Value = serde_json::from_str(&sandbox.read("out/forgotten.json")).unwrap();
    assert_eq!(list["parties"][0]["spellings"], serde_json::json!([]));
}

#[test]
fn new_key_is_refused_when_forgotten_hashes_would_change() {
    let sandbox = create_legacy_replay();
    sandbox.succeed("forget 4111111111111111 --kind card --out out");
    fs::rename(sandbox.path("out/shared.key"), sandbox.path("moved.key")).unwrap();
    sandbox.write("other.key", "sixteen bytes or more");
    for option in ["", "--shared-key other.key", "--shared-in-clear"] {
        assert_says(&sandbox.fail(&format!("{REPLAY} --out out --overwrite {option}")), &["hashed under another key"]);
    }
    sandbox.succeed(&format!("{REPLAY} --out out --overwrite --shared-key moved.key"));
    assert!(things(&sandbox, "out").iter().all(|party| !party.starts_with("card")));
}

#[test]
fn absent_card_number_needs_its_kind() {
    let (sandbox, _) = create_replay();
    assert_says(&sandbox.fail("forget 4999999999999999 --out out"), &["give its --kind"]);
    assert!(!sandbox.path("out/forgotten.json").exists());
}

#[test]
fn value_forgotten_in_the_clear_does_not_return_as_a_hash() {
    let sandbox = create_sandbox();
    sandbox.succeed(&format!("{REPLAY} --out out --shared-in-clear"));
    sandbox.succeed("forget 4111111111111111 --out out");
    sandbox.succeed("replay log.csv --out out --overwrite");
    assert_says(&sandbox.fail(&format!("{REPLAY} --out out --overwrite")), &["--shared-in-clear"]);
}

#[test]
fn each_forgotten_kind_keeps_its_own_key() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", "src,dst,card,device\na,b,c1,d1\nb,e,c2,d2\n");
    sandbox.write("first.key", KEY);
    sandbox.write("second.key", "sixteen bytes or more");
    let format_replay = |kind, key| format!("replay log.csv --out out --overwrite --shared {kind} --shared-key {key}");
    sandbox.succeed(&format_replay("card", "first.key"));
    sandbox.succeed("forget c1 --kind card --out out --shared-key first.key");
    sandbox.succeed(&format_replay("device", "second.key"));
    sandbox.succeed("forget e --out out --shared-key second.key");
    assert_says(&sandbox.fail(&format_replay("card", "second.key")), &["hashed under another key"]);
    sandbox.succeed(&format_replay("card", "first.key"));
}
