//! A file of checksummed frames, after a magic number and a version.

use std::fs::File;
use std::io::{BufReader, Read, Write};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64;

use super::permissions::{PRIVATE_MODE, create_file};
use super::version::VERSIONS;
use super::{Damage, Error, Version, at};

/// What a file holds.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// The whole state at one moment.
    Checkpoint,
    /// What was read and what came of it, since a checkpoint.
    Journal,
}

impl Kind {
    fn magic(self) -> &'static [u8; 8] {
        match self {
            Self::Checkpoint => b"EDGEPRNC",
            Self::Journal => b"EDGEPRNJ",
        }
    }

    pub(super) fn extension(self) -> &'static str {
        match self {
            Self::Checkpoint => "checkpoint",
            Self::Journal => "journal",
        }
    }
}

/// Appends frames to a new file.
pub struct Writer {
    file: File,
    path: PathBuf,
}

impl Writer {
    /// Replaces any file at `path`. Only its owner can read a new file.
    pub fn create(path: &Path, kind: Kind) -> Result<Self, Error> {
        let mut file = create_file(path, PRIVATE_MODE).map_err(at(path))?;
        file.write_all(kind.magic()).map_err(at(path))?;
        let mut writer = Self { file, path: path.into() };
        // In a frame, so that damage to it is not taken for a newer version.
        writer.append(&VERSIONS.end().to_le_bytes())?;
        Ok(writer)
    }

    /// Adds a frame: its length, its checksum and its bytes.
    pub fn append(&mut self, frame: &[u8]) -> Result<(), Error> {
        let head = [frame.len() as u64, xxh3_64(frame)].map(u64::to_le_bytes);
        self.file.write_all(head.as_flattened()).and_then(|()| self.file.write_all(frame)).map_err(at(&self.path))
    }

    /// Returns once every frame is on disk.
    pub fn sync(&self) -> Result<(), Error> {
        self.file.sync_data().map_err(at(&self.path))
    }
}

/// Reads frames, and never takes more memory than the file is long.
pub struct Reader {
    file: BufReader<File>,
    path: PathBuf,
    left: u64,
    /// The format of its frames.
    pub version: Version,
}

impl Reader {
    /// Checks the magic number and the version.
    pub fn open(path: &Path, kind: Kind) -> Result<Self, Error> {
        let file = File::open(path).map_err(at(path))?;
        let left = file.metadata().map_err(at(path))?.len();
        let mut reader = Self { file: BufReader::new(file), path: path.into(), left, version: Version(0) };
        if reader.bytes(8)? != kind.magic() {
            return Err(Damage("it does not begin with the magic number").at(path));
        }
        match reader.frame()?.try_into().map(u32::from_le_bytes) {
            Ok(version) if VERSIONS.contains(&version) => Ok(Self { version: Version(version), ..reader }),
            Ok(version) => Err(Error::OtherVersion { path: path.into(), version }),
            Err(_) => Err(Damage("it has no version").at(path)),
        }
    }

    /// The next frame.
    pub fn frame(&mut self) -> Result<Vec<u8>, Error> {
        let head = self.bytes(16)?;
        let [length, checksum] = [0, 1].map(|word| u64::from_le_bytes(head.as_chunks().0[word]));
        let frame = self.bytes(length)?;
        if xxh3_64(&frame) == checksum { Ok(frame) } else { Err(Damage("a checksum is wrong").at(&self.path)) }
    }

    fn bytes(&mut self, count: u64) -> Result<Vec<u8>, Error> {
        self.left = self.left.checked_sub(count).ok_or_else(|| Damage("it ends early").at(&self.path))?;
        let mut bytes = vec![0; count as usize];
        self.file.read_exact(&mut bytes).map_err(at(&self.path))?;
        Ok(bytes)
    }
}
