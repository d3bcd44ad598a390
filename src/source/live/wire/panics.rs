//! Converts panics in the Avro and Protobuf libraries to errors.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use super::Cause;

thread_local! {
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `operation`, which must not modify shared state, and returns a panic in it as an error.
///
/// The panic bypasses the process's hook, which writes outside the log's format and, in a follower, exits.
pub fn catch_panic<T>(operation: impl FnOnce() -> Result<T, Cause>) -> Result<T, Cause> {
    static INSTALL_HOOK: Once = Once::new();
    INSTALL_HOOK.call_once(|| {
        let previous_hook = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_CATCHING.get() {
                previous_hook(info);
            }
        }));
    });
    IS_CATCHING.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(operation));
    IS_CATCHING.set(false);
    outcome.unwrap_or_else(|payload| {
        let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Err(format!("the decoding library panicked: {}", message.unwrap_or("no message")).into())
    })
}
