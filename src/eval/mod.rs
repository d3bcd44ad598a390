//! Few-shot evaluation, backtests and generated traffic.

mod accuracy;
pub mod backtest;
pub mod device;
mod few_shot;
pub mod generate;

pub use accuracy::Accuracy;
pub use few_shot::{FewShot, Pick, Protocol};

/// Why a detector could not be measured.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error(transparent)]
    Engine(#[from] crate::engine::Error),
    #[error(
        "{anomalous} anomalous and {normal} normal labels match a live node, and 2 of each are needed; \
         check that the labels use the log's node ids"
    )]
    TooFewLabels { normal: usize, anomalous: usize },
    #[error("every node of one class has been labelled, so none is left to measure by; lower --more")]
    NothingLeft,
    #[error("a backtest needs times, and the log has none; name their column with --columns timestamp=NAME")]
    Untimed,
    #[error(
        "no anomalous label matches a node of the log; check that the labels use the log's node ids, and kinds that alert"
    )]
    NothingToCatch,
}
