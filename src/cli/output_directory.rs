//! Claiming an output directory for a run, together with what outlives each run there: its forgotten list and its key.

use std::path::Path;

use anyhow::{Result, ensure};
use edgeprint::forgotten::Forgotten;
use edgeprint::sink::{Claim, Folder, SERVICE};
use edgeprint::source;

use super::keys;
use super::payments::PaymentOptions;

/// Returns `settings` with the forgotten list of the output directory at `path`.
pub fn add_forgotten_list(settings: source::Settings, path: &Path) -> Result<source::Settings> {
    Ok(source::Settings { forgotten: Forgotten::read(path)?.into(), ..settings })
}

/// Claims the output directory at `path` for input that was read under `source`, and stores any generated key.
pub fn claim_output_directory(
    path: &Path,
    claim: Claim,
    source: &source::Settings,
    payments: &PaymentOptions,
) -> Result<Folder> {
    let Some(key) = source.sharing.key.as_ref().filter(|_| payments.lacks_key()) else {
        return claim_with_current_list(path, claim, source);
    };
    // The key comes first, so that a failure to store it leaves the earlier results in place.
    keys::check_generated_key(path, claim.overwrite, source)?;
    let key_path = keys::save_key(key, path, claim.command == SERVICE)?;
    let directory = claim_with_current_list(path, claim, source)?;
    if let Some(key_path) = key_path {
        keys::record_key(key, &key_path, path)?;
    }
    Ok(directory)
}

/// Claims the output directory at `path`, and fails if its forgotten list is no longer that of `source`.
pub fn claim_with_current_list(path: &Path, claim: Claim, source: &source::Settings) -> Result<Folder> {
    keys::check_forgotten_hashes(path, source)?;
    let directory = Folder::claim(path, claim)?;
    let is_current = Forgotten::read(path)?.to_json() == source.forgotten.to_json();
    ensure!(is_current, "`edgeprint forget` changed {} meanwhile; run this again", path.display());
    Ok(directory)
}
