//! `edgeprint run`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use edgeprint::archive::Archive;
use edgeprint::engine;
use edgeprint::health::Concern;
use edgeprint::pipeline::{Service, Summary};
use edgeprint::serve::{self, Desk};
use edgeprint::sink::{Claim, Resumes, SERVICE, Topics, Upkeep};
use edgeprint::source::{self, Live, LiveSettings};
use edgeprint::verdicts::Verdicts;

use super::kafka::BrokerOptions;
use super::keys::check_service_key;
use super::options::{RunOptions, parse_duration};
use super::serve::PageOptions;
use super::summary::count;
use super::{logging, progress, summary};

const CHECKPOINT_EVERY: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, ValueEnum)]
enum AlertsFormat {
    Json,
    Avro,
}

/// The options that only the service has.
#[derive(Args)]
pub struct ServiceOptions {
    /// The topic of edges, as JSON, or as Avro or Protobuf with --schema-registry
    #[arg(long, value_name = "TOPIC")]
    edges_topic: String,
    /// The topic that alerts are sent to
    #[arg(long, value_name = "TOPIC")]
    alerts_topic: String,
    /// How alerts are written. Avro needs --schema-registry
    #[arg(long, value_enum, value_name = "FORMAT", ignore_case = true, default_value = "json")]
    alerts_format: AlertsFormat,
    /// A topic of labels
    #[arg(long, value_name = "TOPIC")]
    labels_topic: Option<String>,
    /// A topic of node attributes, to use in place of behaviour
    #[arg(long, value_name = "TOPIC")]
    nodes_topic: Option<String>,
    /// A topic that every score is sent to
    #[arg(long, value_name = "TOPIC")]
    scores_topic: Option<String>,
    /// A topic that every rejection is sent to
    #[arg(long, value_name = "TOPIC")]
    dead_letter_topic: Option<String>,
    /// A topic that each event is sent to, with the scores of both its parties. It implies --transactions
    #[arg(long, value_name = "TOPIC")]
    transactions_topic: Option<String>,
    /// The consumer group in which Kafka's tools show the lag [default: edgeprint- and the alerts topic]
    #[arg(long, value_name = "NAME")]
    group: Option<String>,
    /// On a first start, carry on from the replay that left a checkpoint in this folder
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,
    /// Carry on without records that expired before they were read
    #[arg(long)]
    skip_expired: bool,
    /// Stop once all that the topics held at the start has been read
    #[arg(long)]
    until_end: bool,
    /// How long a tick stays open for more events
    #[arg(long, value_name = "SPAN", value_parser = parse_duration, default_value = "25ms")]
    tick_wait: Duration,
    /// How long a Parquet file stays open, and so hidden from readers
    #[arg(long, value_name = "SPAN", value_parser = parse_duration, default_value = "5m")]
    part_age: Duration,
    /// Delete Parquet files this long after they close [default: never]
    #[arg(long, value_name = "SPAN", value_parser = parse_duration)]
    retention: Option<Duration>,
    #[command(flatten)]
    page: PageOptions,
    #[command(flatten)]
    kafka: BrokerOptions,
}

impl ServiceOptions {
    pub fn live(&self) -> Result<LiveSettings> {
        Ok(LiveSettings {
            brokers: self.kafka.brokers()?,
            edges_topic: self.edges_topic.clone(),
            labels_topic: self.labels_topic.clone(),
            nodes_topic: self.nodes_topic.clone(),
            tick_wait: self.tick_wait,
            until_end: self.until_end,
            group: self.group.clone().unwrap_or(format!("edgeprint-{}", self.alerts_topic)),
            skip_expired: self.skip_expired,
        })
    }

    fn results(&self, live: &LiveSettings) -> Result<Topics> {
        let avro_alerts = match self.alerts_format {
            AlertsFormat::Json => None,
            AlertsFormat::Avro => {
                Some(live.brokers.registry.clone().context("--alerts-format avro needs --schema-registry")?)
            }
        };
        let (scores, dead_letters) = (self.scores_topic.clone(), self.dead_letter_topic.clone());
        let (alerts, transactions) = (self.alerts_topic.clone(), self.transactions_topic.clone());
        let topics = Topics { alerts, avro_alerts, scores, dead_letters, transactions };
        for (index, output) in topics.all().enumerate() {
            let is_read = live.topics().any(|(input, _)| input == output);
            ensure!(!is_read, "topic {output} is both read and written; give results their own topic");
            ensure!(topics.all().take(index).all(|it| it != output), "topic {output} is named for two kinds of result");
        }
        Ok(topics)
    }
}

/// Score a Kafka topic as its events arrive
#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    service: ServiceOptions,
    #[command(flatten)]
    options: RunOptions,
}

impl Run {
    pub fn run(self) -> Result<()> {
        let options = &self.options;
        ensure!(
            options.engine.window.is_some(),
            "run needs a choice of window: --window 30d, say, or --window all, whose memory grows without end"
        );
        let (settings, live) = (options.settings(self.service.from.as_deref())?, self.service.live()?);
        let given = |is_given| if is_given { "on" } else { "off" };
        let terms = [
            ("the command", "run"),
            ("--edges-topic", &live.edges_topic),
            ("--until-end", given(live.until_end)),
            ("--schema-registry", given(live.brokers.registry.is_some())),
        ];
        let read = |settings: &_| source::consume_share(&live, settings);
        options.run(settings, &terms, read, |settings, engine| self.lead(&live, settings, engine))
    }

    fn lead(&self, live: &LiveSettings, settings: source::Settings, mut engine: engine::Settings) -> Result<()> {
        let options = &self.options;
        // Followers are exempt: they write nothing, and one without the key is only left out of the reading.
        if options.read.payments.lacks_key() {
            check_service_key(self.service.from.as_deref(), &options.out.out)?;
        }
        let (topics, brokers) = (self.service.results(live)?, &live.brokers);
        let terms =
            [("--edges-topic".into(), live.edges_topic.clone()), ("--alerts-topic".into(), topics.alerts.clone())];
        let terms = settings.terms().chain(terms).collect();
        engine.scores_transactions |= topics.transactions.is_some();
        engine.is_reversible = true;
        let access = self.service.page.access()?;
        let pipeline = options.resume.pipeline(engine, settings.clone(), terms, CHECKPOINT_EVERY)?;

        let inputs = live.topics().map(|(topic, _)| topic.clone()).collect();
        let source = Live::connect(live, &settings)?;
        let folder =
            options.claim(Claim { resumes: Resumes::Always, ..options.out.claim(SERVICE, inputs) }, &settings)?;
        brokers.health.report(Concern::Starting, Some("starting".into()));
        let (desk, listen) =
            (Arc::new(Desk::new(Archive::of(&folder), Verdicts::open(folder.path())?)), self.service.page.listen);
        if !access.admits_anyone_at(listen) {
            tracing::warn!("{listen} is not loopback, so the page is off; --tokens turns it on");
        }
        let address = serve::start(listen, desk.clone(), access, Some(&brokers.health))?;
        tracing::info!("reading {}; the page, /health, /ready and /metrics are at http://{address}", live.edges_topic);

        let service = Service {
            live,
            topics,
            overwrites: options.out.overwrite,
            upkeep: Upkeep { part_age: self.service.part_age, retention: self.service.retention },
            verdicts: desk.verdicts.clone(),
            history: self.service.from.as_deref(),
        };
        let (spinner, mut log) = (progress::spinner("Scoring"), logging::watcher(brokers.health.clone()));
        let watcher = Box::new(move |summary: &Summary| {
            log(summary);
            desk.show_totals(summary.to_json());
            let (events, alerts, rejected) = (count(summary.events), count(summary.alerts), count(summary.rejected()));
            spinner.set_message(format!("{events} events, {alerts} alerts, {rejected} rejected"));
        });
        Ok(summary::print(&pipeline.serve(source, folder, service, watcher)?, &options.out.out)?)
    }
}
