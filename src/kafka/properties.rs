//! The user's own settings for librdkafka and the schema registry, which may hold secrets. No message here repeats a value.

use std::path::Path;
use std::{env, fmt, fs};

use rdkafka::ClientConfig;

/// Settings that exactly-once delivery depends on, or that would put secrets in the log.
const RESERVED: [&str; 22] = [
    "acks",
    "auto.commit.enable",
    "auto.offset.reset",
    "bootstrap.servers",
    "debug",
    "delivery.report.only.error",
    "delivery.timeout.ms",
    "enable.auto.commit",
    "enable.auto.offset.store",
    "enable.idempotence",
    "enable.partition.eof",
    "group.id",
    "group.instance.id",
    "group.protocol",
    "isolation.level",
    "max.in.flight",
    "max.in.flight.requests.per.connection",
    "message.timeout.ms",
    "metadata.broker.list",
    "request.required.acks",
    "transaction.timeout.ms",
    "transactional.id",
];

/// What is wrong with a file of settings, and where.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct BadProperties {
    place: String,
    cause: String,
}

/// Settings for every Kafka client.
#[derive(Clone, Default)]
pub struct Properties(pub(super) Vec<(String, String)>);

impl fmt::Debug for Properties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|(key, _)| key)).finish()
    }
}

impl Properties {
    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().rfind(|(own, _)| own == key).map(|(_, value)| value.as_str())
    }

    /// Reads lines of `key=value`. A value of `${env:NAME}` or `${file:PATH}` is fetched from there.
    pub fn read(path: &Path) -> Result<Self, BadProperties> {
        let unreadable =
            |cause| BadProperties { place: path.display().to_string(), cause: format!("cannot read: {cause}") };
        let text = fs::read_to_string(path).map_err(unreadable)?;
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
        let parse = |(line, number): (&str, usize)| {
            property(line).map_err(|cause| BadProperties { place: format!("{}, line {number}", path.display()), cause })
        };
        lines
            .filter(|(line, _)| !line.is_empty() && !line.starts_with('#'))
            .map(parse)
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

fn property(line: &str) -> Result<(String, String), String> {
    let is_key = |key: &str| key.chars().all(|letter| matches!(letter, 'a'..='z' | '0'..='9' | '.' | '_'));
    let (key, value) = line.split_once('=').filter(|(key, _)| is_key(key.trim())).ok_or("expected key=value")?;
    let (key, value) = (key.trim(), value.trim());
    if RESERVED.contains(&key.trim_start_matches("topic.")) {
        return Err(format!("{key} cannot be set, since delivery or secrecy depends on it"));
    }
    let value = match value.strip_prefix("${").and_then(|value| value.strip_suffix('}')?.split_once(':')) {
        Some(("env", name)) => {
            env::var(name).map_err(|_| format!("{key} needs the variable {name}, which is not set"))?
        }
        Some(("file", path)) => {
            let text = fs::read_to_string(path).map_err(|cause| format!("{key} needs the file {path}: {cause}"))?;
            text.trim_end_matches(['\r', '\n']).into()
        }
        _ => value.into(),
    };
    if super::registry::KEYS.contains(&key) {
        return Ok((key.into(), value));
    }
    match ClientConfig::new().set(key, &value).create_native_config() {
        Ok(_) => Ok((key.into(), value)),
        Err(_) => Err(format!("librdkafka has no setting {key}, or does not accept its value")),
    }
}
