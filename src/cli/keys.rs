//! Where the hash key of shared identifiers is stored when the user gives no `--shared-key`.
//!
//! Whoever has both the key and the hashes can recover the values by brute force, so a generated key goes to the user's
//! state directory. The output directory records only its digest, which is also its file name.

use std::path::{self, Component, Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result, bail, ensure};
use edgeprint::secret::Secret;
use edgeprint::sink::{MARKER, SERVICE, create_directory_durably, write_whole};
use edgeprint::source;
use serde_json::Value;

use super::notice;

/// The key that earlier releases wrote into the output directory. It is read, and never written.
const LEGACY_KEY_FILE: &str = "shared.key";
/// The digest of the directory's generated key. Unlike `run.json`, it survives `--overwrite`, as `forgotten.json` does.
const DIGEST_FILE: &str = "key.digest";
const SHARED_KEY_HINT: &str = "give --shared-key FILE, with a key from `openssl rand -hex 32`";

pub fn read_key(path: &Path) -> Result<Secret> {
    Secret::read(path).with_context(|| format!("{}: cannot read the key", path.display()))
}

/// Returns the key file that the first of `output_directories` to have one uses by default. Legacy keys come first.
pub fn find_key(output_directories: &[&Path]) -> Option<PathBuf> {
    let legacy_key = output_directories.iter().find_map(|directory| find_legacy_key(directory));
    legacy_key.or_else(|| output_directories.iter().find_map(|directory| find_stored_key(directory)))
}

/// Returns the `shared.key` in `output_directory`, or in the `--from` history whose key its service uses.
fn find_legacy_key(output_directory: &Path) -> Option<PathBuf> {
    let own_key = output_directory.join(LEGACY_KEY_FILE);
    if own_key.exists() {
        return Some(own_key);
    }
    let marker = read_marker(output_directory);
    let digest = get_last_digest(&marker)?;
    let histories = marker["starts"].as_array()?.iter().filter_map(|start| start["history"].as_str());
    let mut history_keys = histories.map(|history| Path::new(history).join(LEGACY_KEY_FILE));
    history_keys.find(|path| Secret::read(path).is_ok_and(|key| key.digest() == digest))
}

/// Returns the file in the key directory that has a digest which `output_directory` records.
fn find_stored_key(output_directory: &Path) -> Option<PathBuf> {
    let (marker, generated_digest) = (read_marker(output_directory), read_generated_digest(output_directory));
    let digests = [get_last_digest(&marker), generated_digest.as_deref()].into_iter().flatten();
    digests.filter_map(|digest| get_key_path(digest).ok()).find(|path| path.is_file())
}

fn read_marker(output_directory: &Path) -> Value {
    serde_json::from_slice(&fs::read(output_directory.join(MARKER)).unwrap_or_default()).unwrap_or_default()
}

/// Returns the key digest of the last start in `marker`, if that start hashed any values.
pub fn get_last_digest(marker: &Value) -> Option<&str> {
    marker["starts"].as_array()?.last()?["terms"]["--shared-key"].as_str().filter(|digest| !digest.is_empty())
}

fn read_generated_digest(output_directory: &Path) -> Option<String> {
    fs::read_to_string(output_directory.join(DIGEST_FILE)).ok().map(|text| text.trim().into())
}

fn get_key_directory() -> Result<PathBuf> {
    let get_absolute_path = |variable| env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let state_directory =
        get_absolute_path("XDG_STATE_HOME").or_else(|| Some(get_absolute_path("HOME")?.join(".local/state")));
    Ok(state_directory.context("neither XDG_STATE_HOME nor HOME is an absolute path")?.join("edgeprint/keys"))
}

fn get_key_path(digest: &str) -> Result<PathBuf> {
    let hex_digits: String = digest.trim_start_matches("digest").chars().filter(char::is_ascii_hexdigit).collect();
    Ok(get_key_directory()?.join(format!("{hex_digits}.key")))
}

/// Fails unless a service without `--shared-key` can use a legacy key, the only kind that it does not need to be given.
pub fn check_service_key(history: Option<&Path>, output_directory: &Path) -> Result<()> {
    let directories = Vec::from_iter(history.into_iter().chain([output_directory]));
    let has_legacy_key = directories.iter().any(|directory| find_legacy_key(directory).is_some());
    // A service that began from a legacy history has a stored copy of its key, since the history may be deleted.
    let has_stored_copy =
        read_marker(output_directory)["command"] == SERVICE && read_generated_digest(output_directory).is_some();
    let problem =
        "run --shared needs --shared-key, because a generated key would not survive the loss of its container";
    match find_key(&directories) {
        Some(_) if has_legacy_key || has_stored_copy => Ok(()),
        Some(path) => bail!("{problem}; to keep the earlier hashes, give --shared-key {}", path.display()),
        None => bail!("{problem}; give the key of any earlier results, or one from `openssl rand -hex 32`"),
    }
}

/// Fails if the generated key of `output_directory` is missing, and a run there cannot do without it.
///
/// A new key is acceptable only with `overwrite`, and only if no forgotten identifier would get a new hash.
pub fn check_generated_key(output_directory: &Path, overwrite: bool, source: &source::Settings) -> Result<()> {
    let Some(digest) = read_generated_digest(output_directory) else { return Ok(()) };
    let has_key = digest == source.sharing.key_digest() || find_key(&[output_directory]).is_some();
    ensure!(
        has_key || overwrite && source.forgotten.is_empty(),
        "{}: its generated key is missing from {}; restore that file, or give --shared-key",
        output_directory.display(),
        get_key_path(&digest).map_or("the user's state directory".into(), |path| path.display().to_string())
    );
    Ok(())
}

/// Fails if a shared identifier that `output_directory` has forgotten would get another hash, and so come back.
pub fn check_forgotten_hashes(output_directory: &Path, source: &source::Settings) -> Result<()> {
    let marker = read_marker(output_directory);
    let has_other_key = |kind: &str| {
        let digest = source.forgotten.get_key_digest(kind).or(get_last_digest(&marker));
        source.forgotten.has_kind(kind) && digest.is_some_and(|digest| digest != source.sharing.key_digest())
    };
    ensure!(
        !source.sharing.columns.kinds().iter().any(|kind| has_other_key(kind)),
        "{}: its forgotten values of --shared were hashed under another key, or none; give the same --shared-key or --shared-in-clear",
        output_directory.display()
    );
    Ok(())
}

/// Makes `key` available to later commands on `output_directory`, and returns the path of any copy in the key directory.
///
/// This writes nothing in `output_directory`. A service only gets here with a legacy key, so its copy is optional.
pub fn save_key(key: &Secret, output_directory: &Path, is_service: bool) -> Result<Option<PathBuf>> {
    let legacy_key = output_directory.join(LEGACY_KEY_FILE);
    if legacy_key.exists() {
        let path = legacy_key.display();
        notice(format_args!("{path} lets its reader recover hashed values; move it elsewhere and give --shared-key"));
        return Ok(None);
    }
    if is_service {
        notice(format_args!(
            "the key is the {LEGACY_KEY_FILE} of --from, and --out holds no copy; move it to durable storage and give --shared-key"
        ));
    }
    match write_key(key, output_directory) {
        Err(_) if is_service => Ok(None),
        Err(cause) => bail!("cannot store a generated key: {cause:#}; set XDG_STATE_HOME, or {SHARED_KEY_HINT}"),
        Ok(path) => Ok(Some(path)),
    }
}

fn write_key(key: &Secret, output_directory: &Path) -> Result<PathBuf> {
    let (key_directory, key_path) = (get_key_directory()?, get_key_path(&key.digest())?);
    ensure!(
        !resolve_path(&key_directory)?.starts_with(resolve_path(output_directory)?),
        "the key directory {} is inside --out {}",
        key_directory.display(),
        output_directory.display()
    );
    if Secret::read(&key_path).is_ok_and(|stored_key| stored_key == *key) {
        return Ok(key_path);
    }
    create_directory_durably(&key_directory, 0o700)
        .and_then(|()| key.write(&key_path))
        .with_context(|| key_directory.display().to_string())?;
    Ok(key_path)
}

/// Returns `path` as an absolute path without symbolic links or `..`. It need not exist.
fn resolve_path(path: &Path) -> io::Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for component in path::absolute(path)?.components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
            resolved = resolved.canonicalize().unwrap_or(resolved);
        }
    }
    Ok(resolved)
}

/// Records in `output_directory` that its default key is `key`, and tells the user that it is at `key_path`.
pub fn record_key(key: &Secret, key_path: &Path, output_directory: &Path) -> Result<()> {
    write_whole(&output_directory.join(DIGEST_FILE), &format!("{}\n", key.digest()))?;
    notice(format_args!("shared values are hashed under the key in {}", key_path.display()));
    Ok(())
}
