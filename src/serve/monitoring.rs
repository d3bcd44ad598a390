//! `/health`, `/ready` and `/metrics`.

use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use metrics::{describe_gauge, gauge};
use metrics_exporter_prometheus::{BuildError, PrometheusBuilder, PrometheusHandle};

use crate::health::Health;

const PROMETHEUS_TEXT: &str = "text/plain; version=0.0.4; charset=utf-8";

/// The upper bounds of histogram buckets, in seconds. The rule `EdgeprintSlow` has its threshold at one of them.
const LATENCY_BUCKETS: [f64; 14] = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0, 3600.0];

const UPKEEP_INTERVAL: Duration = Duration::from_secs(5);

/// A health check, which is served both as an endpoint and as a gauge.
struct Probe {
    path: &'static str,
    metric: &'static str,
    get_failure: fn(&Health) -> Option<String>,
}

const PROBES: [Probe; 2] = [
    Probe { path: "/health", metric: "edgeprint_healthy", get_failure: Health::stuck },
    Probe { path: "/ready", metric: "edgeprint_ready", get_failure: Health::unready },
];

/// A service's health and its metrics recorder.
#[derive(Clone)]
pub(super) struct Monitoring {
    health: Health,
    recorder: PrometheusHandle,
}

impl Monitoring {
    /// Installs the process's global metrics recorder.
    pub fn install(health: &Health) -> Result<Self, BuildError> {
        let recorder = PrometheusBuilder::new().set_buckets(&LATENCY_BUCKETS)?.install_recorder()?;
        for Probe { path, metric, .. } in PROBES {
            describe_gauge!(metric, format!("1 if {path} answers 200, and 0 if it answers 503."));
        }
        Ok(Self { health: health.clone(), recorder })
    }

    pub fn build_routes(&self) -> Router {
        let monitoring = self.clone();
        let scrape = async move || ([(CONTENT_TYPE, PROMETHEUS_TEXT)], monitoring.render_metrics());
        let mut routes = Router::new().route("/metrics", get(scrape));
        for Probe { path, get_failure, .. } in PROBES {
            let health = self.health.clone();
            let check = async move || match get_failure(&health) {
                None => (StatusCode::OK, "ok\n".into()),
                Some(reason) => (StatusCode::SERVICE_UNAVAILABLE, reason + "\n"),
            };
            routes = routes.route(path, get(check));
        }
        routes
    }

    /// Moves histogram samples into their buckets. Otherwise they accumulate in memory while nothing scrapes.
    pub async fn run_upkeep(self) {
        loop {
            tokio::time::sleep(UPKEEP_INTERVAL).await;
            self.recorder.run_upkeep();
        }
    }

    /// Evaluates the probes at scrape time, since a blocked pipeline could not update them.
    fn render_metrics(&self) -> String {
        for Probe { metric, get_failure, .. } in PROBES {
            gauge!(metric).set(u8::from(get_failure(&self.health).is_none()));
        }
        self.recorder.render()
    }
}
