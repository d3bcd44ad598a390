//! What the tests share.

pub mod cluster;
pub mod kafka;
mod process;
mod sandbox;
mod table;
pub mod traffic;

pub use process::{Process, wait_until};
pub use sandbox::{Sandbox, assert_says};
pub use table::{Row, by_node, column, read_table};
