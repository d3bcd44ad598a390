//! A schema registry whose responses a test chooses, for failures and schemas that a real one would not produce.

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use axum::Router;
use axum::http::{StatusCode, Uri};
use serde_json::{Value, json};

use super::Deployment;
use crate::limits::CAPS;
use crate::support::{Row, assert_says};

/// A status and a body.
pub type Response = (u16, Value);

/// An edge that needs no schema.
pub const PLAIN_EDGE: &[u8] = br#"{"src": "a", "dst": "b"}"#;

pub struct MockRegistry {
    pub url: String,
    request_count: Arc<AtomicUsize>,
}

impl MockRegistry {
    /// Serves what `respond` returns for each path, and reports the schema as absent where it returns `None`.
    pub fn start(respond: impl Fn(&str) -> Option<Response> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let registry =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), request_count: Arc::default() };
        let (respond, request_count) = (Arc::new(respond), registry.request_count.clone());
        let routes = Router::new().fallback(async move |uri: Uri| {
            request_count.fetch_add(1, Ordering::Relaxed);
            let (status, body) = respond(uri.path()).unwrap_or_else(|| build_error(404, 40403));
            (StatusCode::from_u16(status).unwrap(), body.to_string())
        });
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let serve = async { axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await };
        thread::spawn(move || runtime.block_on(serve));
        registry
    }

    pub fn get_request_count(&self) -> usize {
        self.request_count.load(Ordering::Relaxed)
    }

    /// The options of a `run` that uses this registry.
    pub fn format_options(&self) -> String {
        format!("--window all --schema-registry {}", self.url)
    }
}

pub fn build_error(status: u16, error_code: u32) -> Response {
    (status, json!({ "error_code": error_code, "message": "mock error" }))
}

pub fn build_json_schema() -> Response {
    (200, json!({ "schemaType": "JSON", "schema": "{}" }))
}

/// Returns `body` in Confluent's wire format.
pub fn frame_message(schema_id: u32, body: &[u8]) -> Vec<u8> {
    [&[0], &schema_id.to_be_bytes()[..], body].concat()
}

/// Sends `message` between two valid edges, checks that only it is rejected, and returns its rejection.
#[track_caller]
pub fn assert_rejected_alone(options: &str, message: Vec<u8>) -> Row {
    let deployment = Deployment::new(1);
    deployment.edges.send_bytes([PLAIN_EDGE.into(), message, PLAIN_EDGE.into()]);
    let output = deployment.sandbox.spawn_after(CAPS, &format!("run --out live --until-end --threads 2 {options}"));
    let output = output.succeed();
    assert_says(&output, &["Events    2 "]);
    assert!(!output.contains("panicked at"), "{output}");
    let [rejection] = deployment.sandbox.table("live/rejected").try_into().unwrap();
    rejection
}
