//! A schema registry that speaks Confluent's API. No message here repeats a credential.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, fs};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use ureq::Agent;
use ureq::http::{Request, Uri};
use ureq::tls::{PemItem, RootCerts, TlsConfig, TlsProvider, parse_pem};

use super::{Error, Properties};
use crate::parallel::lock;

/// The keys of `--kafka-config` that are the registry's, under the names that Confluent's clients give them.
pub(super) const KEYS: [&str; 3] = [USER, TOKEN, AUTHORITY];
const USER: &str = "basic.auth.user.info";
const TOKEN: &str = "bearer.auth.token";
const AUTHORITY: &str = "schema.registry.ssl.ca.location";

/// Reading stands still during a request, and so does a stop.
const TIMEOUT: Duration = Duration::from_secs(5);

/// The registry's codes for a subject, a version and a schema that it does not have.
const NOT_THERE: [u32; 3] = [40401, 40402, 40403];

/// The most schemas that one may refer to, directly or not.
const MOST_REFERENCES: usize = 1000;

/// Schema ids are signed 32-bit integers. For a larger one, a registry returns the 404 of a wrong URL.
const MAX_SCHEMA_ID: u32 = i32::MAX as u32;

/// The first byte of a message in Confluent's wire format. The id of its schema follows, in four.
pub(crate) const MAGIC: u8 = 0;

/// A registry.
#[derive(Clone)]
pub struct Registry {
    url: String,
    authorization: Option<String>,
    agent: Agent,
    trouble: Arc<Mutex<Option<String>>>,
    /// The id that [`Self::probe`] requests: the latest that was found, or else one that is almost certainly absent.
    probe_id: Arc<AtomicU32>,
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.url)
    }
}

/// A schema as the registry holds it.
#[derive(Deserialize)]
pub(crate) struct Registered {
    pub schema: String,
    /// `AVRO` if absent.
    #[serde(rename = "schemaType")]
    pub language: Option<String>,
    references: Option<Vec<Reference>>,
}

#[derive(Deserialize)]
struct Reference {
    name: String,
    subject: String,
    version: i32,
}

/// The name and text of each schema that another refers to.
pub(crate) type Imports = Vec<(String, String)>;

#[derive(Default, Deserialize)]
struct Refusal {
    error_code: u32,
    message: String,
}

/// Why a request returned neither a result nor one of the [`NOT_THERE`] codes.
enum RequestError {
    /// A transport error, a redirect, or a status that reports overload or a gateway's failure.
    Unavailable(String),
    /// Any other error status, with the registry's message.
    Status(u16, String),
    /// A body that is too large, or is not the expected JSON.
    InvalidBody(String),
}

/// The result of fetching a schema.
pub(crate) enum SchemaLookup {
    /// The schema, and those that it refers to.
    Found(Registered, Imports),
    /// The registry does not have it, or one that it refers to.
    Absent,
    /// A failure that may concern this schema or the whole registry.
    Inconclusive,
    /// The registry serves other requests and fails this one. `may_recover` if the cause is its store or an access rule.
    Refused { cause: String, may_recover: bool },
}

impl Registry {
    /// Contacts nothing yet.
    pub fn new(url: &str, properties: &Properties) -> Result<Self, Error> {
        if url.contains('@') {
            return Err(Error::RegistrySetting(format!("put credentials in --kafka-config, as {USER}=NAME:PASSWORD")));
        }
        if !url
            .parse::<Uri>()
            .is_ok_and(|uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.query().is_none())
        {
            return Err(Error::RegistrySetting("expected a URL such as https://registry.example.com:8081".into()));
        }
        let roots = properties.get(AUTHORITY).map_or(Ok(RootCerts::PlatformVerifier), authorities)?;
        let tls = TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(roots).build();
        let config = Agent::config_builder().timeout_global(Some(TIMEOUT)).http_status_as_error(false).max_redirects(0);
        let basic = properties.get(USER).map(|user| format!("Basic {}", BASE64_STANDARD.encode(user)));
        Ok(Self {
            url: url.trim_end_matches('/').into(),
            authorization: basic.or(properties.get(TOKEN).map(|token| format!("Bearer {token}"))),
            agent: config.tls_config(tls).build().into(),
            trouble: Arc::default(),
            probe_id: Arc::new(MAX_SCHEMA_ID.into()),
        })
    }

    /// Why it is being waited for, if it is.
    pub(crate) fn trouble(&self) -> Option<String> {
        lock(&self.trouble).clone()
    }

    /// Fetches schema `id`. With `is_final_attempt`, it probes the registry first, so that a failure is a refusal.
    ///
    /// A refusal that may end stays inconclusive if `must_await_recovery`. An error concerns the whole registry.
    pub(crate) fn fetch_schema(
        &self,
        id: u32,
        is_final_attempt: bool,
        must_await_recovery: bool,
    ) -> Result<SchemaLookup, Error> {
        if id > MAX_SCHEMA_ID {
            return Ok(SchemaLookup::Absent);
        }
        if is_final_attempt && let Err(error) = self.probe() {
            return self.record_outcome(Err(error));
        }
        let outcome = match self.fetch_with_references(id) {
            Err(error @ (RequestError::Unavailable(_) | RequestError::Status(401, _))) => {
                return self.record_outcome(Err(error));
            }
            Err(error @ RequestError::Status(403 | 500, _)) if must_await_recovery => Err(error),
            Err(RequestError::Status(status, message)) if is_final_attempt => Ok(SchemaLookup::Refused {
                cause: format!("status {status} {message}"),
                may_recover: matches!(status, 403 | 500),
            }),
            Err(RequestError::InvalidBody(cause)) if is_final_attempt => {
                Ok(SchemaLookup::Refused { cause, may_recover: false })
            }
            outcome => outcome,
        };
        Ok(self.record_outcome(outcome).unwrap_or(SchemaLookup::Inconclusive))
    }

    fn fetch_with_references(&self, id: u32) -> Result<SchemaLookup, RequestError> {
        let Some(mut root) = self.fetch_by_id(id)? else { return Ok(SchemaLookup::Absent) };
        self.probe_id.store(id, Ordering::Relaxed);
        let (mut pending, mut imports) = (root.references.take().unwrap_or_default(), Imports::new());
        while imports.len() < MOST_REFERENCES
            && let Some(Reference { name, subject, version }) = pending.pop()
        {
            if imports.iter().all(|(known, _)| *known != name) {
                let path = format!("{}/{version}?deleted=true", versions(&subject));
                let Some(found) = self.request_json::<Registered>(&path, None)? else {
                    return Ok(SchemaLookup::Absent);
                };
                pending.extend(found.references.unwrap_or_default());
                imports.push((name, found.schema));
            }
        }
        Ok(SchemaLookup::Found(root, imports))
    }

    fn fetch_by_id(&self, id: u32) -> Result<Option<Registered>, RequestError> {
        self.request_json(&format!("schemas/ids/{id}"), None)
    }

    /// Succeeds if the URL is a registry's, the credentials are accepted and its store is readable.
    fn probe(&self) -> Result<(), RequestError> {
        self.fetch_by_id(self.probe_id.load(Ordering::Relaxed)).map(drop)
    }

    /// Registers an Avro schema, if it is new, and gives its id.
    pub(crate) fn register(&self, subject: &str, schema: &str) -> Result<u32, Error> {
        #[derive(Deserialize)]
        struct Answer {
            id: u32,
        }
        let response = self.request_json::<Answer>(&versions(subject), Some(json!({ "schema": schema }).to_string()));
        self.record_outcome(response)?
            .map(|answer| answer.id)
            .ok_or_else(|| self.failed(format!("it did not take the subject {subject}"), true))
    }

    /// Sends a GET, or a POST of `body`. Returns `None` if the registry reports that the resource is absent.
    fn request_json<T: DeserializeOwned>(&self, path: &str, body: Option<String>) -> Result<Option<T>, RequestError> {
        let (status, body) = self.send(path, body).map_err(|cause| match cause {
            ureq::Error::BodyExceedsLimit(_) => RequestError::InvalidBody(cause.to_string()),
            _ => RequestError::Unavailable(cause.to_string()),
        })?;
        if status == 200 {
            let invalid_body = |cause| RequestError::InvalidBody(format!("invalid response: {cause}"));
            return serde_json::from_slice(&body).map(Some).map_err(invalid_body);
        }
        let Refusal { error_code, message } = serde_json::from_slice(&body).unwrap_or_default();
        match status {
            404 if NOT_THERE.contains(&error_code) => Ok(None),
            300..400 | 407 | 408 | 429 | 502.. => Err(RequestError::Unavailable(format!("status {status} {message}"))),
            _ => Err(RequestError::Status(status, message)),
        }
    }

    /// Updates [`Self::trouble`] from `outcome`, and converts its error to one about the whole registry.
    fn record_outcome<T>(&self, outcome: Result<T, RequestError>) -> Result<T, Error> {
        let outcome = outcome.map_err(|error| match error {
            RequestError::Unavailable(cause) => self.failed(cause, false),
            RequestError::InvalidBody(_) => self.failed("its answer is not a registry's; check the URL".into(), false),
            RequestError::Status(status @ (401 | 403), _) => {
                self.failed(format!("status {status}; check {USER} or {TOKEN} in --kafka-config"), true)
            }
            RequestError::Status(status, message) => {
                self.failed(format!("status {status} {message}"), matches!(status, 409 | 422))
            }
        });
        *lock(&self.trouble) = outcome.as_ref().err().map(|error| format!("waiting for the {error}"));
        outcome
    }

    fn send(&self, path: &str, body: Option<String>) -> Result<(u16, Vec<u8>), ureq::Error> {
        let mut request = Request::builder().uri(format!("{}/{path}", self.url));
        if let Some(authorization) = &self.authorization {
            request = request.header("Authorization", authorization);
        }
        let mut response = match body {
            Some(body) => {
                let request = request.method("POST").header("Content-Type", "application/vnd.schemaregistry.v1+json");
                self.agent.run(request.body(body)?)
            }
            None => self.agent.run(request.body(())?),
        }?;
        Ok((response.status().as_u16(), response.body_mut().read_to_vec()?))
    }

    fn failed(&self, cause: String, is_lasting: bool) -> Error {
        Error::Registry { url: self.url.clone(), cause, is_lasting }
    }
}

fn versions(subject: &str) -> String {
    format!("subjects/{}/versions", utf8_percent_encode(subject, NON_ALPHANUMERIC))
}

fn authorities(path: &str) -> Result<RootCerts, Error> {
    let pem = fs::read(path).map_err(|cause| Error::RegistrySetting(format!("cannot read {AUTHORITY}: {cause}")))?;
    let certificate = |item| if let Ok(PemItem::Certificate(certificate)) = item { Some(certificate) } else { None };
    match &parse_pem(&pem).filter_map(certificate).collect::<Vec<_>>()[..] {
        [] => Err(Error::RegistrySetting(format!("the file in {AUTHORITY} holds no PEM certificate"))),
        certificates => Ok(RootCerts::new_with_certs(certificates)),
    }
}
