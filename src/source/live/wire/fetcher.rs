//! Decides when to request a schema from the registry, when to retry, and when to reject the messages that name it.

use std::time::{Duration, Instant};

use foldhash::HashMap;

use crate::kafka::{Error, Imports, Registered, Registry, SchemaLookup};

const RETRY_BACKOFF: Duration = Duration::from_millis(500);

/// Consecutive inconclusive lookups of an id after which the failure may be attributed to its schema.
const MAX_INCONCLUSIVE_LOOKUPS: u32 = 10;

/// Rejecting the messages of a refusal that may end loses valid ones. Only this many in a row are rejected, and
/// one more for each [`MESSAGES_PER_REFUSAL`] that needed no look-up. Beyond that the schema is waited for.
const MAX_CONSECUTIVE_REFUSALS: u32 = 3;
const MESSAGES_PER_REFUSAL: u32 = 20;

/// The longest that a failure is cached. It is short because the schema may be registered later.
const MAX_FAILURE_TTL: Duration = Duration::from_secs(1);
const MAX_CACHED_FAILURES: usize = 10_000;

/// Lookups block the source. After this much time in them it gets a [`LOOKUP_PAUSE`] to deliver results or to stop.
const LOOKUP_TIME_SLICE: Duration = Duration::from_millis(200);
const LOOKUP_PAUSE: Duration = Duration::from_millis(20);

pub enum FetchResult {
    Found(Registered, Imports),
    /// The message is to be rejected. The text is a relative clause about the schema.
    Failed(String),
    /// The message is to be tried again.
    Pending,
}

struct CachedFailure {
    reason: String,
    first_failed_at: Instant,
    expires_at: Instant,
}

pub struct SchemaFetcher {
    registry: Registry,
    failures: HashMap<u32, CachedFailure>,
    inconclusive_counts: HashMap<u32, u32>,
    /// Each refusal adds [`MESSAGES_PER_REFUSAL`], and each message that needs no look-up takes one off.
    refusal_debt: u32,
    next_lookup_at: Instant,
    /// The time spent in lookups since the last pause.
    lookup_time: Duration,
}

impl SchemaFetcher {
    pub fn new(registry: Registry) -> Self {
        Self {
            registry,
            failures: HashMap::default(),
            inconclusive_counts: HashMap::default(),
            refusal_debt: 0,
            next_lookup_at: Instant::now(),
            lookup_time: Duration::ZERO,
        }
    }

    /// Counts a message that has no schema, or one that is known already.
    pub fn count_resolved_message(&mut self) {
        self.refusal_debt = self.refusal_debt.saturating_sub(1);
    }

    /// Returns an error only if retrying cannot help any message, as when the credentials are refused.
    pub fn fetch_schema(&mut self, id: u32) -> Result<FetchResult, Error> {
        let now = Instant::now();
        if self.failures.get(&id).is_some_and(|failure| now < failure.expires_at) {
            return Ok(FetchResult::Failed(self.failures[&id].reason.clone()));
        }
        if now < self.next_lookup_at {
            return Ok(FetchResult::Pending);
        }
        let inconclusive_count = self.inconclusive_counts.remove(&id).unwrap_or(0);
        let must_await_recovery = self.refusal_debt > (MAX_CONSECUTIVE_REFUSALS - 1) * MESSAGES_PER_REFUSAL;
        let lookup =
            self.registry.fetch_schema(id, inconclusive_count >= MAX_INCONCLUSIVE_LOOKUPS, must_await_recovery);
        self.lookup_time += now.elapsed();
        if self.lookup_time >= LOOKUP_TIME_SLICE {
            self.pause_lookups(LOOKUP_PAUSE);
        }
        match lookup {
            Ok(SchemaLookup::Found(schema, imports)) => return Ok(FetchResult::Found(schema, imports)),
            Ok(SchemaLookup::Absent) => {
                return Ok(FetchResult::Failed(
                    self.cache_failure(id, "which the registry does not have".into()).into(),
                ));
            }
            Ok(SchemaLookup::Refused { cause, may_recover }) => {
                // Keeping the count spares later messages of this schema the retries.
                self.inconclusive_counts.insert(id, inconclusive_count);
                let reason = format!("which the registry does not serve: {cause}");
                if !may_recover {
                    return Ok(FetchResult::Failed(self.cache_failure(id, reason).into()));
                }
                self.refusal_debt += MESSAGES_PER_REFUSAL;
                return Ok(FetchResult::Failed(reason));
            }
            Ok(SchemaLookup::Inconclusive) => {
                self.inconclusive_counts.insert(id, inconclusive_count + 1);
            }
            Err(error) if error.is_lasting() => return Err(error),
            Err(_) => self.inconclusive_counts.clear(),
        }
        self.pause_lookups(RETRY_BACKOFF);
        Ok(FetchResult::Pending)
    }

    fn pause_lookups(&mut self, duration: Duration) {
        (self.next_lookup_at, self.lookup_time) = (Instant::now() + duration, Duration::ZERO);
    }

    /// Caches the failure for as long as it has lasted, so one stray message does not hide a schema registered after it.
    /// Returns `reason`.
    pub fn cache_failure(&mut self, id: u32, reason: String) -> &str {
        if self.failures.len() >= MAX_CACHED_FAILURES {
            self.failures.clear();
        }
        let now = Instant::now();
        let first_failed_at = self.failures.get(&id).map_or(now, |failure| failure.first_failed_at);
        let expires_at = now + (now - first_failed_at).min(MAX_FAILURE_TTL);
        self.failures.insert(id, CachedFailure { reason, first_failed_at, expires_at });
        &self.failures[&id].reason
    }
}
