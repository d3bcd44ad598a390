//! Reading what an earlier format wrote.

use std::cell::Cell;
use std::ops::RangeInclusive;

use serde::{Deserialize, Deserializer};

/// The versions that can be read. The last is the one that is written.
pub(super) const VERSIONS: RangeInclusive<u32> = 3..=4;

thread_local! {
    /// Serde has no way to hand a field its context.
    static READING: Cell<u32> = const { Cell::new(*VERSIONS.end()) };
}

/// The format version of a file.
#[derive(Clone, Copy, serde::Serialize, Deserialize)]
pub struct Version(pub(super) u32);

impl Version {
    /// The one that is written.
    pub const LATEST: Self = Self(*VERSIONS.end());

    /// The one that stored bytes are now taken to be of.
    pub fn being_read() -> Self {
        Self(READING.get())
    }

    /// Returns whether this is version `number` or a later one.
    pub fn is_at_least(self, number: u32) -> bool {
        self.0 >= number
    }

    /// Runs `decode`, which takes all stored bytes to be of this version.
    pub fn reading<T>(self, decode: impl FnOnce() -> T) -> T {
        let outer = READING.replace(self.0);
        let decoded = decode();
        READING.set(outer);
        decoded
    }
}

/// For `#[serde(deserialize_with)]` on a field that version 4 added. In older bytes it has its default.
pub fn since_4<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(bytes: D) -> Result<T, D::Error> {
    deserialize_if(READING.get() >= 4, bytes)
}

/// For `#[serde(deserialize_with)]` on a `()` in the position of a `T` that version 4 removed.
pub fn skip_before_4<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(bytes: D) -> Result<(), D::Error> {
    deserialize_if::<D, T>(READING.get() < 4, bytes).map(drop)
}

fn deserialize_if<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    is_stored: bool,
    bytes: D,
) -> Result<T, D::Error> {
    if is_stored { T::deserialize(bytes) } else { Ok(T::default()) }
}
