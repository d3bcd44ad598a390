//! The options for what records say beyond who paid whom.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use compact_str::CompactString;
use edgeprint::party::ACCOUNT;
use edgeprint::secret::Secret;
use edgeprint::source::{self, DefaultKinds, Ends, Rates, SharedColumns, Sharing, StatusOverrides, parse_kind};

use super::keys::{find_key, read_key};

/// How kinds, shared things, currencies and declines are read.
#[derive(Args, Default)]
#[command(next_help_heading = "Kinds, shared things and currencies")]
pub struct PaymentOptions {
    /// The kind of senders whose records have no src_kind [default: account]
    #[arg(long, value_name = "KIND", value_parser = parse_kind)]
    src_kind: Option<CompactString>,
    /// The kind of receivers whose records have no dst_kind [default: account]
    #[arg(long, value_name = "KIND", value_parser = parse_kind)]
    dst_kind: Option<CompactString>,
    /// The kind of the nodes of labels, attributes and --allow that have no kind [default: that of --src-kind]
    #[arg(long, value_name = "KIND", value_parser = parse_kind)]
    node_kind: Option<CompactString>,
    /// Columns that link the sender to a thing of their own kind, such as device,card=pan
    #[arg(long, value_name = "KIND[=COLUMN],...")]
    pub shared: Option<SharedColumns>,
    /// A file that holds the key under which their values are hashed [default: generated, in ~/.local/state/edgeprint/keys; run and publish require one]
    #[arg(long, value_name = "FILE")]
    shared_key: Option<PathBuf>,
    /// Store and send their values as they are, though they are personal data
    #[arg(long)]
    shared_in_clear: bool,
    /// Values of theirs that link nobody, besides such as unknown, N/A and 0000
    #[arg(long, value_name = "VALUE,...", value_delimiter = ',')]
    placeholders: Vec<String>,
    /// A file of currency, rate (the value of one unit), and optionally timestamp, by which amounts are converted
    #[arg(long, value_name = "FILE")]
    rates: Option<PathBuf>,
    /// Values of status that mean a payment that moved money, besides such as approved, paid and settled
    #[arg(long, value_name = "VALUE,...", value_delimiter = ',')]
    approved: Vec<String>,
    /// Values of status that mean a declined attempt, besides such as declined, failed and cancelled
    #[arg(long, value_name = "VALUE,...", value_delimiter = ',')]
    declined: Vec<String>,
    /// Which parties are marked by a label that names a transaction, or by --label-column
    #[arg(long, value_enum, value_name = "ENDS", ignore_case = true, default_value = "src")]
    label_ends: Ends,
}

impl PaymentOptions {
    /// Those for a log with these `shared` columns, hashed under any `shared_key`, and these `rates`.
    pub fn of(shared: SharedColumns, shared_key: Option<PathBuf>, rates: PathBuf) -> Self {
        Self { shared: Some(shared), shared_key, rates: Some(rates), ..Self::default() }
    }

    /// Whether values are hashed under a key that the user has not given.
    pub fn lacks_key(&self) -> bool {
        self.shared.is_some() && !self.shared_in_clear && self.shared_key.is_none()
    }

    fn sharing(&self, folders: &[&Path]) -> Result<Sharing> {
        let key = match self.shared_key.clone().or_else(|| find_key(folders)) {
            _ if self.shared_in_clear || self.shared.is_none() => None,
            Some(path) => Some(read_key(&path)?),
            None => Some(Secret::random()),
        };
        Ok(Sharing { columns: self.shared.clone().unwrap_or_default(), key, placeholders: self.placeholders.clone() })
    }

    pub fn added_to(&self, settings: source::Settings, folders: &[&Path]) -> Result<source::Settings> {
        let or_default = |kind: Option<&CompactString>| kind.cloned().unwrap_or(ACCOUNT.into());
        let [src, dst, node] = [&self.src_kind, &self.dst_kind, &self.node_kind].map(Option::as_ref);
        let trim_all = |values: &[String]| values.iter().map(|value| value.trim().into()).collect();
        let statuses = StatusOverrides { approved: trim_all(&self.approved), declined: trim_all(&self.declined) };
        if let Some(status) = statuses.find_conflict() {
            anyhow::bail!("the status {status:?} is in both --approved and --declined; keep it in one");
        }
        Ok(source::Settings {
            kinds: DefaultKinds { src: or_default(src), dst: or_default(dst), node: or_default(node.or(src)) },
            sharing: self.sharing(folders)?,
            statuses,
            rates: self.rates.as_ref().map(|path| Rates::read(path, &settings)).transpose()?,
            label_ends: self.label_ends,
            ..settings
        })
    }
}
