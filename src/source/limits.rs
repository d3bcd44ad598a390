//! The most that an input may hold. `docs/input.md` states each.

/// Bytes in a line of a file.
pub const LONGEST_LINE: usize = 4 << 20;

/// Bytes in a message. It is Kafka's own default limit, which compression can get round.
pub const LARGEST_MESSAGE: usize = 1 << 20;

/// Bytes in an Avro or Protobuf message as JSON, where its defaults and the names of its fields take room too.
pub const LARGEST_DECODED: usize = 16 << 20;

/// Bytes in an id. Results repeat ids, and must fit in a Kafka message.
pub const LONGEST_ID: usize = 4096;

/// Bytes in the name of a kind or of a currency.
pub const LONGEST_NAME: usize = 32;

/// Kinds of party. Each has a model of its own.
pub const MOST_KINDS: usize = 32;

/// Columns of shared things.
pub const MOST_SHARED: usize = 16;

/// Levels of objects and lists within a record.
pub const DEEPEST_NESTING: usize = 64;

/// Attributes of a node.
pub const MOST_ATTRIBUTES: usize = 65_536;

/// Columns of a file.
pub const MOST_COLUMNS: usize = 100_000;

/// Rejections after which a file that has had more of them than usable records is given up.
pub const MOST_REJECTIONS: usize = 100_000;

/// Times its own size that a compressed file may unpack to, beyond [`FREE_EXPANSION`].
pub const MOST_EXPANSION: u64 = 1000;

const FREE_EXPANSION: u64 = 16 << 20;

/// Fails if `packed` bytes may not unpack to so many.
pub fn check_expansion(packed: u64, unpacked: u64) -> std::io::Result<()> {
    if unpacked <= FREE_EXPANSION + MOST_EXPANSION * packed {
        return Ok(());
    }
    Err(std::io::Error::other(format!(
        "it unpacks to over {MOST_EXPANSION} times its size, which is the limit; if it is sound, give it as plain text"
    )))
}
