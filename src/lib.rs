#![doc = include_str!("../docs/library.md")]

pub mod alert;
pub mod archive;
pub mod cluster;
mod embed;
pub mod engine;
pub mod eval;
pub mod event;
pub mod fingerprint;
pub mod forgotten;
pub mod format;
pub mod graph;
pub mod health;
pub mod kafka;
mod parallel;
pub mod party;
pub mod pipeline;
pub mod rejection;
pub mod score;
pub mod secret;
pub mod serve;
mod shards;
pub mod sink;
pub mod source;
pub mod spreadsheet;
pub mod stop;
pub mod store;
pub mod table;
pub mod text;
pub mod time;
pub mod verdicts;

pub use alert::Alert;
pub use embed::Engine;
pub use engine::{Results, Scores, Settings};
pub use event::{Amendment, Attributes, Event, Events, Label, Tick, Time};
pub use party::Party;
pub use source::Input;
