//! The options that say how to reach Kafka.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use edgeprint::kafka::{Brokers, Properties, Registry};

use super::options::parse_duration;

/// How to reach Kafka.
#[derive(Args)]
#[command(next_help_heading = "Kafka")]
pub struct BrokerOptions {
    /// The brokers to start from, as host:port with commas between
    #[arg(long, value_name = "LIST", default_value = "127.0.0.1:9092")]
    brokers: String,
    /// How long an answer is waited for. At the start, none in that time is an error
    #[arg(long, value_name = "SPAN", value_parser = parse_duration, default_value = "20s")]
    broker_timeout: Duration,
    /// A file of librdkafka settings as key=value lines, for TLS, SCRAM or tuning
    #[arg(long, value_name = "FILE")]
    kafka_config: Option<PathBuf>,
    /// The schema registry of Avro and Protobuf messages. Its credentials go in --kafka-config
    #[arg(long, value_name = "URL")]
    schema_registry: Option<String>,
}

impl BrokerOptions {
    pub fn brokers(&self) -> Result<Brokers> {
        let properties = self.kafka_config.as_deref().map(Properties::read).transpose()?.unwrap_or_default();
        let registry = self.schema_registry.as_ref().map(|url| Registry::new(url, &properties)).transpose()?;
        Ok(Brokers {
            list: self.brokers.clone(),
            timeout: self.broker_timeout,
            properties,
            registry,
            health: Default::default(),
        })
    }
}
