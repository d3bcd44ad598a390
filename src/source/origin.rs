//! Where a file's bytes come from: a path, a folder of parts or a pipe, compressed or not.

use std::fs::{self, File};
use std::io::{self, BufReader, Cursor, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use percent_encoding::percent_decode_str;
use tempfile::NamedTempFile;
use walkdir::{DirEntry, WalkDir};
use xxhash_rust::xxh3::Xxh3;

use super::{Error, limits};
use crate::format::Format;

/// What Hive and Spark call the folder of a partition's nulls.
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

pub type Bytes = Box<dyn Read + Send>;

/// One file, which can be opened any number of times.
pub struct Origin {
    /// Its name in messages.
    pub name: String,
    /// The `key=value` folders above it, which stand for columns.
    pub partition: Vec<(String, String)>,
    /// Whether it was found in a folder.
    pub is_part: bool,
    path: PathBuf,
    pipe: Option<Arc<Mutex<Pipe>>>,
}

/// An open file.
pub enum Opened {
    Parquet(File),
    /// UTF-8, with no byte-order mark.
    Text(Bytes),
}

impl Origin {
    /// The files that `paths` stand for, in order. `-` is standard input.
    pub fn all(paths: &[impl AsRef<Path>]) -> Result<Vec<Self>, Error> {
        let mut origins = Vec::new();
        for path in paths.iter().map(AsRef::as_ref) {
            let file = path.display().to_string();
            match Self::at(path) {
                Ok(found) if found.is_empty() => return Err(Error::EmptyFolder { folder: file }),
                Ok(found) => origins.extend(found),
                Err(cause) => return Err(Error::Io { file, cause }),
            }
        }
        Ok(origins)
    }

    fn at(path: &Path) -> io::Result<Vec<Self>> {
        if path == Path::new("-") {
            return Ok(vec![Self::piped("standard input".into(), Box::new(io::stdin()))?]);
        }
        match fs::metadata(path)? {
            found if found.is_dir() => Self::parts(path),
            found if found.is_file() => Ok(vec![Self::file(path)]),
            _ => Ok(vec![Self::piped(path.display().to_string(), Box::new(File::open(path)?))?]),
        }
    }

    fn file(path: &Path) -> Self {
        Self { name: path.display().to_string(), partition: Vec::new(), is_part: false, path: path.into(), pipe: None }
    }

    fn piped(name: String, source: Bytes) -> io::Result<Self> {
        let copy = NamedTempFile::with_prefix("edgeprint-")?;
        let file = Self::file(copy.path());
        Ok(Self { name, pipe: Some(Arc::new(Mutex::new(Pipe { source, copy, hash: Xxh3::new() }))), ..file })
    }

    fn parts(folder: &Path) -> io::Result<Vec<Self>> {
        // Spark's own rule, which leaves out its markers, checksums and unfinished work.
        let is_data = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0 || !(name.starts_with('.') || name.starts_with('_') && !name.contains('='))
        };
        let pair = |name: &std::ffi::OsStr| {
            let (key, value) = name.to_str()?.split_once('=')?;
            let value = if value == NULL_PARTITION { "" } else { value };
            Some((key.into(), percent_decode_str(value).decode_utf8_lossy().into()))
        };
        let mut parts = Vec::new();
        for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_data) {
            let entry = entry?;
            if entry.file_type().is_file() {
                let folders = entry.path().iter().rev().take(entry.depth()).skip(1);
                parts.push(Self {
                    partition: folders.filter_map(pair).collect(),
                    is_part: true,
                    ..Self::file(entry.path())
                });
            }
        }
        Ok(parts)
    }

    /// The format that the file's name tells, if any.
    pub fn named_format(&self) -> Option<Format> {
        Format::of(Path::new(self.name.trim_end_matches(".gz").trim_end_matches(".zst"))).ok()
    }

    /// Tells Parquet and compression by the first bytes, since a pipe has no name.
    pub fn open(&self) -> io::Result<Opened> {
        let (mut bytes, mut magic) = (self.bytes()?, Vec::new());
        bytes.by_ref().take(5).read_to_end(&mut magic)?;
        let mut bytes: Bytes = Box::new(Cursor::new(magic.clone()).chain(bytes));
        let counted = |bytes| BufReader::with_capacity(1 << 16, Counted { bytes, count: 0 });
        let text: Bytes = match magic[..] {
            // The fifth byte tells it from text that starts with an account called PAR1.
            _ if self.named_format() == Some(Format::Parquet) || magic == b"PAR1\x15" => {
                if self.pipe.is_some() {
                    io::copy(&mut bytes, &mut io::sink())?;
                }
                return File::open(&self.path).map(Opened::Parquet);
            }
            [0x1f, 0x8b, ..] => Unpacked::boxed(MultiGzDecoder::new(counted(bytes)), |it| it.get_ref().get_ref().count),
            // The second is a frame to skip, with which pzstd begins.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50, 0x2a, 0x4d, 0x18, ..] => {
                Unpacked::boxed(zstd::Decoder::with_buffer(counted(bytes))?, |it| it.get_ref().get_ref().count)
            }
            _ => bytes,
        };
        Ok(Opened::Text(Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(text))))
    }

    fn bytes(&self) -> io::Result<Bytes> {
        let file = File::open(&self.path)?;
        let copied = file.metadata()?.len();
        Ok(match &self.pipe {
            Some(pipe) => Box::new(file.take(copied).chain(Copying(pipe.clone()))),
            None => Box::new(file),
        })
    }

    /// Text that changes when the file does. For a pipe it covers what has been read.
    pub fn stamp(&self) -> io::Result<String> {
        let file = fs::metadata(&self.path)?;
        Ok(match &self.pipe {
            Some(pipe) => format!("{} bytes, hash {:016x}", file.len(), pipe.lock().expect(UNPOISONED).hash.digest()),
            None => {
                let changed = jiff::Timestamp::try_from(file.modified()?).map_err(io::Error::other)?;
                format!("{} bytes, changed {changed}", file.len())
            }
        })
    }

    pub fn failed(&self, cause: io::Error) -> Error {
        Error::Io { file: self.name.clone(), cause }
    }
}

const UNPOISONED: &str = "no reader of the pipe has panicked";

/// Bytes that come only once, and so are copied to disk as they are read.
struct Pipe {
    source: Bytes,
    copy: NamedTempFile,
    hash: Xxh3,
}

struct Copying(Arc<Mutex<Pipe>>);

impl Read for Copying {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut pipe = self.0.lock().expect(UNPOISONED);
        let length = pipe.source.read(buffer)?;
        pipe.hash.update(&buffer[..length]);
        pipe.copy.write_all(&buffer[..length]).map(|()| length)
    }
}

struct Counted<R> {
    bytes: R,
    count: u64,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.read(buffer).inspect(|&length| self.count += length as u64)
    }
}

/// A decompressor that is held to the limit on expansion.
struct Unpacked<R> {
    output: Counted<R>,
    packed: fn(&R) -> u64,
}

impl<R: Read + Send + 'static> Unpacked<R> {
    fn boxed(bytes: R, packed: fn(&R) -> u64) -> Bytes {
        Box::new(Self { output: Counted { bytes, count: 0 }, packed })
    }
}

impl<R: Read> Read for Unpacked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        limits::check_expansion((self.packed)(&self.output.bytes), self.output.count)?;
        let damaged = |cause| io::Error::other(format!("its compressed data is damaged or cut short ({cause})"));
        self.output.read(buffer).map_err(damaged)
    }
}
