//! What reading and writing Kafka have in common.

mod properties;
mod registry;

use std::thread;
use std::time::{Duration, Instant};

pub use properties::{BadProperties, Properties};
use rdkafka::ClientConfig;
use rdkafka::client::{Client, ClientContext};
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
pub use registry::Registry;
pub(crate) use registry::{Imports, MAGIC, Registered, SchemaLookup};

use crate::health::Health;

/// How long a topic that has just been made may take to show, and its partitions to get their leaders.
const NEW_TOPIC_WAIT: Duration = Duration::from_secs(5);

/// A failure to use Kafka.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error(
        "no Kafka broker answered at {brokers} within {waited:?} ({cause}); check --brokers, --kafka-config and that Kafka is up"
    )]
    Unreachable { brokers: String, waited: Duration, cause: KafkaError },
    #[error("topic {topic} does not exist at {brokers}; create it, or check its name")]
    NoTopic { topic: String, brokers: String },
    #[error("topic {topic}: {cause}")]
    Topic { topic: String, cause: KafkaError },
    #[error("cannot start a Kafka client: {0}")]
    Client(KafkaError),
    #[error("--schema-registry: {0}")]
    RegistrySetting(String),
    #[error("schema registry at {url}: {cause}")]
    Registry { url: String, cause: String, is_lasting: bool },
}

impl Error {
    /// Whether waiting cannot help.
    pub(crate) fn is_lasting(&self) -> bool {
        use RDKafkaErrorCode::*;
        match self {
            Self::Unreachable { .. } => false,
            Self::NoTopic { .. } | Self::Client(_) | Self::RegistrySetting(_) => true,
            Self::Registry { is_lasting, .. } => *is_lasting,
            Self::Topic { cause, .. } => matches!(
                if let KafkaError::Transaction(cause) = cause {
                    Some(cause.code())
                } else {
                    cause.rdkafka_error_code()
                },
                Some(
                    TopicAuthorizationFailed
                        | ClusterAuthorizationFailed
                        | TransactionalIdAuthorizationFailed
                        | MessageSizeTooLarge
                        | InvalidTopic
                        | InvalidRecord
                        | InvalidTransactionTimeout
                        | UnsupportedFeature
                )
            ),
        }
    }
}

/// The context of every consumer. The default one would log the end of each partition as an error.
pub(crate) struct Quiet;

impl ClientContext for Quiet {
    fn error(&self, error: KafkaError, reason: &str) {
        if matches!(error.rdkafka_error_code(), Some(RDKafkaErrorCode::Authentication | RDKafkaErrorCode::SSL)) {
            tracing::error!("{reason}");
        }
    }
}

impl ConsumerContext for Quiet {}

pub(crate) type Consumer = BaseConsumer<Quiet>;

/// A Kafka cluster.
#[derive(Clone, Debug)]
pub struct Brokers {
    /// `host:port`, with commas between.
    pub list: String,
    /// How long an answer is waited for.
    pub timeout: Duration,
    /// The user's settings for every client.
    pub properties: Properties,
    /// Holds the schemas of Avro and Protobuf messages.
    pub registry: Option<Registry>,
    /// Is told while the cluster is waited for.
    pub health: Health,
}

impl Brokers {
    /// A client's settings: its `own`, and over them the user's.
    pub(crate) fn config(&self, own: &[(&str, &str)]) -> ClientConfig {
        // Otherwise OpenSSL frees its state at exit, while a background thread may be creating a client.
        openssl_sys::init();
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.list).set("client.id", "edgeprint");
        config
            .set("socket.nagle.disable", "true")
            .set("reconnect.backoff.max.ms", "1000")
            .set_log_level(RDKafkaLogLevel::Error);
        config.extend(own.iter().map(|&(key, value)| (key.into(), value.into())));
        config.extend(self.properties.0.iter().filter(|(key, _)| !registry::KEYS.contains(&key.as_str())).cloned());
        config
    }

    /// Why the registry is being waited for, if it is.
    pub(crate) fn registry_trouble(&self) -> Option<String> {
        self.registry.as_ref()?.trouble()
    }

    pub(crate) fn unreachable(&self, cause: KafkaError) -> Error {
        Error::Unreachable { brokers: self.list.clone(), waited: self.timeout, cause }
    }

    /// The partitions of `topic`. A producer's asking makes the topic, if the cluster allows that.
    pub(crate) fn partitions<C: ClientContext>(&self, client: &Client<C>, topic: &str) -> Result<Vec<i32>, Error> {
        until_settled(|| {
            let metadata = client.fetch_metadata(Some(topic), self.timeout).map_err(|cause| self.unreachable(cause))?;
            let found = metadata.topics().first();
            match found.map_or(Some(RDKafkaErrorCode::UnknownTopic), |found| found.error().map(Into::into)) {
                None => Ok(found.iter().flat_map(|found| found.partitions()).map(|part| part.id()).collect()),
                Some(RDKafkaErrorCode::UnknownTopic | RDKafkaErrorCode::UnknownTopicOrPartition) => {
                    Err(Error::NoTopic { topic: topic.into(), brokers: self.list.clone() })
                }
                Some(code) => Err(Error::Topic { topic: topic.into(), cause: KafkaError::MetadataFetch(code) }),
            }
        })
    }
}

/// Asks about a topic again for a while if the cluster answers with an error, as it does while a topic is new.
pub(crate) fn until_settled<T>(ask: impl Fn() -> Result<T, Error>) -> Result<T, Error> {
    let started = Instant::now();
    loop {
        match ask() {
            Err(Error::NoTopic { .. } | Error::Topic { .. }) if started.elapsed() < NEW_TOPIC_WAIT => {
                thread::sleep(Duration::from_millis(100));
            }
            answer => return answer,
        }
    }
}
