//! Results out, to Parquet and Kafka. Each kind of record becomes an Arrow table, and all formats are written from that.

mod across;
mod avro;
mod documents;
mod erase;
mod error;
mod file;
mod folder;
mod markers;
mod outbox;
mod outputs;
mod parquet;
mod parts;
mod producer;
pub mod records;
mod rewrite;
pub mod tables;
mod tail;
mod text;
mod transactions;

pub use across::encode_share;
pub use erase::erase;
pub use error::Error;
pub use file::{write_events, write_labels, write_payments};
pub use folder::{Claim, FINAL, Folder, MARKER, Resumes, SERVICE, TableName, create_directory_durably, write_whole};
pub use outbox::Outbox;
pub use outputs::Outputs;
pub use parts::{Upkeep, closed_parts};
pub use producer::Producer;
pub use rewrite::{REWRITTEN, Rewrite};
pub use tail::{Tail, Tails};
pub use text::write_json;
pub use transactions::{Tables, Topics, Transactions, unique_name};
