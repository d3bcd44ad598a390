//! File permissions. State holds events and ids in the clear, so only its owner may read it.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use walkdir::WalkDir;

/// The mode of a result file before the umask is applied.
pub const DEFAULT_MODE: u32 = 0o666;
/// The mode of a file in `state/`.
pub const PRIVATE_MODE: u32 = 0o600;
const GROUP_AND_OTHER_BITS: u32 = 0o077;

/// Creates or truncates the file at `path`. A new file gets `mode`.
pub fn create_file(path: &Path, mode: u32) -> io::Result<File> {
    File::options().write(true).create(true).truncate(true).mode(mode).open(path)
}

/// Removes group and other access from each file in `directory`, which earlier releases wrote with the default mode.
pub fn restrict_files_to_owner(directory: &Path) {
    for entry in WalkDir::new(directory).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
        let mode = fs::metadata(entry.path()).map_or(0, |metadata| metadata.permissions().mode());
        // Only a file's owner can change its mode, and a run can resume from another user's readable files.
        if mode & GROUP_AND_OTHER_BITS != 0
            && let Err(cause) = fs::set_permissions(entry.path(), Permissions::from_mode(mode & !GROUP_AND_OTHER_BITS))
        {
            tracing::warn!("{}: cannot restrict the file to its owner: {cause}", entry.path().display());
        }
    }
}
