//! Keyed hashes, which stand for values that must not be stored.

use std::io::{self, Write};
use std::path::Path;
use std::{fmt, fs};

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use tempfile::NamedTempFile;

use crate::store;

/// A shorter key could be guessed.
const SHORTEST: usize = 16;

/// A key for HMAC-SHA-256.
#[derive(Clone)]
pub struct Secret {
    key: Vec<u8>,
    mac: Hmac<Sha256>,
}

impl Secret {
    /// The key that these bytes are.
    pub fn new(key: &[u8]) -> Self {
        Self { key: key.into(), mac: Hmac::new_from_slice(key).expect("a key may have any length") }
    }

    /// A new key, which is text.
    pub fn random() -> Self {
        let mut halves = [[0; 16]; 2];
        getrandom::fill(halves.as_flattened_mut()).expect("the system gives random numbers");
        Self::new(halves.map(|half| format!("{:032x}", u128::from_be_bytes(half))).concat().as_bytes())
    }

    /// The key in a file, without any white space or byte order mark around it.
    pub fn read(path: &Path) -> io::Result<Self> {
        let bytes = fs::read(path)?;
        match bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii() {
            key if key.len() >= SHORTEST => Ok(Self::new(key)),
            _ => {
                Err(io::Error::other(format!("a key has at least {SHORTEST} bytes; `openssl rand -hex 32` makes one")))
            }
        }
    }

    /// Atomically writes the key to a new file at `path` that only its owner can read. An existing file is an error.
    pub fn write(&self, path: &Path) -> io::Result<()> {
        let directory = path.parent().filter(|parent| !parent.is_empty()).unwrap_or(Path::new("."));
        let mut file = NamedTempFile::new_in(directory)?;
        file.write_all(&self.key).and_then(|()| file.as_file().sync_all())?;
        file.persist_noclobber(path)?;
        store::sync(directory)
    }

    /// Text that changes when the key does, and tells nothing of it.
    pub fn digest(&self) -> String {
        format!("digest {:08x}", self.hash(&[]) >> 96)
    }

    /// The first half of the hash of `parts`, end to end.
    pub fn hash(&self, parts: &[&[u8]]) -> u128 {
        let mac = parts.iter().fold(self.mac.clone(), Mac::chain_update);
        u128::from_be_bytes(*mac.finalize().into_bytes().first_chunk().expect("the hash has 32 bytes"))
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret")
    }
}

#[test]
fn the_hash_is_that_of_rfc_4231() {
    assert_eq!(Secret::new(b"Jefe").hash(&[b"what do ya want ", b"for nothing?"]), 0x5bdcc146bf60754e6a042426089575c7);
}
