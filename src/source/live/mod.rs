//! Kafka topics as a source that goes on until it is stopped.

mod across;
mod admission;
mod arrival;
mod currency;
mod cursor;
mod follower;
mod mapping;
mod merge;
mod message;
mod monitor;
mod offsets;
mod ordering;
mod partition;
mod rates;
mod sample;
mod side;
#[cfg(test)]
mod simulation;
mod topic;
mod watchdog;
mod wire;

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{iter, thread};

use self::admission::Admission;
use self::arrival::{Arrival, Edges};
pub use self::follower::consume_share;
use self::mapping::{KeySample, log_mapping};
use self::merge::Merge;
pub use self::offsets::OffsetReceipt;
use self::rates::RatesWatch;
use self::side::Side;
use self::topic::Topic;
use super::cutter::{Cuts, Cutter};
use super::intake::{Positions, Step};
use super::json::KEY_SAMPLE;
use super::record::Decoder;
use super::ticks::DELIVERY_EVENTS;
use super::{Delivery, Error, Intake, Kind, Progress, Settings, Source};
use crate::event::Time;
use crate::forgotten::Forgotten;
use crate::kafka::Brokers;
use crate::time;

/// How long to sleep when no topic has anything ready.
const NAP: Duration = Duration::from_millis(2);

/// How long the first edge waits for others to map the topic by. A backlog only has to be fetched.
const SAMPLE_TIMEOUT: Duration = Duration::from_secs(1);
const BACKLOG_SAMPLE_TIMEOUT: Duration = Duration::from_millis(200);

/// What the live source reads.
#[derive(Clone, Debug)]
pub struct LiveSettings {
    /// The cluster.
    pub brokers: Brokers,
    /// The topic of edges.
    pub edges_topic: String,
    /// The topic of labels.
    pub labels_topic: Option<String>,
    /// The topic of node attributes.
    pub nodes_topic: Option<String>,
    /// How long a tick stays open for more events.
    pub tick_wait: Duration,
    /// Whether to end with what the topics held at the start.
    pub until_end: bool,
    /// The consumer group in which Kafka's tools show the lag.
    pub group: String,
    /// Whether to start past records that expired before they were read.
    pub skip_expired: bool,
}

impl LiveSettings {
    /// Each topic that is read, with what it holds. The edges come first.
    pub fn topics(&self) -> impl Iterator<Item = (&String, Kind)> {
        let sides = [(&self.nodes_topic, Kind::Attributes), (&self.labels_topic, Kind::Label)];
        let sides = sides.into_iter().filter_map(|(name, kind)| Some((name.as_ref()?, kind)));
        iter::once((&self.edges_topic, Kind::Edge)).chain(sides)
    }
}

/// Reads topics. It delivers at least once in each tick wait, if only to show life.
pub struct Live {
    merge: Merge,
    sides: Vec<Side>,
    /// When the first message was sampled, while the edges topic is being mapped.
    sampling_since: Option<Instant>,
    admission: Admission,
    intake: Intake,
    /// What has been done to the intake since the last delivery.
    progress: Progress,
    last_arrival: Instant,
    settings: Settings,
    rates: RatesWatch,
    live: LiveSettings,
    ended: bool,
}

impl Live {
    /// Finds the topics, and reads nothing yet.
    pub fn connect(live: &LiveSettings, settings: &Settings) -> Result<Self, Error> {
        let merge = Merge::new(Edges::new(Topic::find(live, &live.edges_topic)?, settings)?, settings);
        let side = |(name, kind): (&String, Kind)| Side::new(Topic::find(live, name)?, kind, settings);
        let sides = live.topics().skip(1).map(side).collect::<Result<_, _>>()?;
        let intake = Intake::new(settings);
        Ok(Self {
            merge,
            sides,
            sampling_since: None,
            admission: Admission::new(&intake, settings),
            intake,
            progress: Progress::default(),
            last_arrival: Instant::now(),
            settings: settings.clone(),
            rates: RatesWatch::new(),
            live: live.clone(),
            ended: false,
        })
    }

    /// Fails if `--columns` has changed for a topic that `intake` has a mapping of.
    pub fn check_mappings(&self, intake: &Intake) -> Result<(), Error> {
        self.live.topics().try_for_each(|(topic, kind)| intake.get_topic_keys(topic, kind, &self.settings).map(drop))
    }

    /// Starts reading where `intake` stopped, and keeps the `forgotten` out.
    pub fn start(mut self, intake: Intake, forgotten: Arc<Forgotten>) -> Result<Self, Error> {
        self.settings.forgotten = forgotten;
        self.merge.edges.share(&self.settings);
        if let Some(keys) = intake.get_topic_keys(&self.live.edges_topic, Kind::Edge, &self.settings)? {
            self.map_edges(keys, &[])?;
        }
        self.sides.iter_mut().try_for_each(|side| side.resume(&intake))?;
        for topic in iter::once(&mut self.merge.edges.topic).chain(self.sides.iter_mut().map(|side| &mut side.topic)) {
            topic.start(intake.positions.get(&topic.name).cloned().unwrap_or_default())?;
        }
        self.admission = Admission::new(&intake, &self.settings);
        self.intake = intake;
        self.intake.cutter.cuts = Cuts::of(&self.settings);
        self.adopt_settings();
        Ok(self)
    }

    /// The journal gets them with the next news.
    fn adopt_settings(&mut self) {
        self.progress.apply_step(&mut self.intake, Step::settings(&self.settings));
    }

    fn map_edges(&mut self, keys: Vec<String>, notices: &[String]) -> Result<(), Error> {
        self.merge.edges.apply_mapping(keys, &self.settings)?;
        log_mapping(&self.live.edges_topic, &self.merge.edges.shape.layout, notices);
        Ok(())
    }

    /// Maps the edges topic once enough of its first messages have been sampled.
    fn finish_sampling(&mut self) -> Result<(), Error> {
        let is_usable = |sample: &&KeySample| {
            sample.message_count > 0 && (self.live.until_end || sample.is_conclusive(0, Kind::Edge, &self.settings))
        };
        let Some(sample) = self.merge.edges.sample.as_ref().filter(is_usable) else { return Ok(()) };
        let timeout = if self.live.until_end { BACKLOG_SAMPLE_TIMEOUT } else { SAMPLE_TIMEOUT };
        if self.sampling_since.get_or_insert_with(Instant::now).elapsed() < timeout && sample.message_count < KEY_SAMPLE
        {
            return Ok(());
        }
        let (mapping, notices) = sample.infer_mapping(&self.live.edges_topic, Kind::Edge, &self.settings)?;
        self.sampling_since = None;
        self.map_edges(mapping.keys.clone(), &notices)?;
        self.progress.apply_step(&mut self.intake, Step::Mapping(self.live.edges_topic.clone(), mapping));
        Ok(())
    }

    fn deliver(&mut self) -> Result<Delivery, Error> {
        let (mut delivery, started) = (Delivery::default(), Instant::now());
        if let Some(rates) = self.rates.news(&self.settings) {
            self.settings.rates = Some(rates);
            self.adopt_settings();
        }
        loop {
            let is_busy = self.read(&mut delivery)?;
            let is_past_backlog = self.merge.edges.topic.is_past_backlog() && self.sides_are_past_backlog();
            self.ended = self.live.until_end && is_past_backlog && self.merge.is_empty();
            self.admit(&mut delivery)?;

            let is_due = self.ended || started.elapsed() >= self.live.tick_wait;
            // A backlog is cut as a replay cuts it, whatever the pace at which it comes.
            let is_caught_up = is_past_backlog && !is_busy && !self.live.until_end;
            if self.ended || is_due && is_caught_up {
                self.close_ticks(&mut delivery);
            }
            let rejected: usize = delivery.rejections.iter().map(|rejection| 1 + rejection.bytes.len() / 1024).sum();
            if is_due || self.progress.steps.len() + rejected >= DELIVERY_EVENTS {
                let progress = self.take_progress();
                return Ok(Delivery { waiting: self.intake.waiting(), drained: is_caught_up, progress, ..delivery });
            }
            if !is_busy {
                thread::sleep(NAP);
            }
        }
    }

    /// Closes the open tick, and then a tick of the labels that were too recent to join it.
    fn close_ticks(&mut self, delivery: &mut Delivery) {
        // What is known by the wall clock is known however far event time lags, but must not overtake held events.
        let oldest_held = self.iter_held().map(|arrival| arrival.time).min();
        let known = match self.sampling_since {
            Some(_) => Time::MIN,
            None => oldest_held.map_or(Time::MAX, |time| time - 1).min(time::now()),
        };
        while let Some(tick) = self.intake.take(Step::Close(known)) {
            delivery.ticks.push(tick);
            self.progress.steps.push(Step::Close(known));
        }
    }

    /// Returns the events that have been read, and neither accepted nor rejected.
    fn iter_held(&self) -> impl Iterator<Item = &Arrival> {
        self.merge.iter_held().chain(self.admission.iter_held())
    }

    fn iter_topics(&self) -> impl Iterator<Item = &Topic> {
        iter::once(&self.merge.edges.topic).chain(self.sides.iter().map(|side| &side.topic))
    }

    fn take_progress(&mut self) -> Option<Progress> {
        let held = Vec::from_iter(self.iter_held().map(|Arrival { message, .. }| (message.partition, message.offset)));
        let mut positions: Positions = self.intake.positions.clone();
        positions.insert(self.live.edges_topic.clone(), self.merge.edges.topic.positions(&held));
        for Side { topic, .. } in &mut self.sides {
            positions.insert(topic.name.clone(), topic.positions(&[]));
        }
        metrics::counter!("edgeprint_replayed_total").absolute(self.intake.replayed as u64);
        if positions == self.intake.positions
            && self.progress.steps.iter().all(|step| matches!(step, Step::Settings(..)))
        {
            return None;
        }
        self.intake.positions.clone_from(&positions);
        let reached = self.iter_topics().map(|topic| (topic.committed.clone(), positions[&topic.name].clone()));
        let receipt = Some(OffsetReceipt(reached.collect()));
        let Intake { cutter: Cutter { cuts, .. }, last_sent, .. } = self.intake;
        Some(Progress { cuts, positions, last_sent, receipt, ..std::mem::take(&mut self.progress) })
    }

    /// Reads what is ready, up to a limit. Says whether more may be ready.
    fn read(&mut self, delivery: &mut Delivery) -> Result<bool, Error> {
        let (mut decoder, mut sides_are_busy) = (Decoder::new(&self.settings), false);
        let mut steps = Vec::new();
        for side in &mut self.sides {
            sides_are_busy |= side.poll(&mut decoder, &mut steps, &mut delivery.rejections)?;
        }
        steps.into_iter().for_each(|step| self.progress.apply_step(&mut self.intake, step));
        // Labels and attributes that were already there must be in place before time moves past them.
        if !self.sides_are_past_backlog() || self.sides.iter().any(|side| side.topic.is_waiting()) {
            self.last_arrival = Instant::now();
            return Ok(sides_are_busy);
        }
        self.merge.poll(self.intake.cutter.newest, &mut decoder, &mut delivery.rejections)?;
        let mut arrivals = 0;
        while arrivals < DELIVERY_EVENTS
            && let Some(arrival) = self.merge.pop(&mut decoder, &mut delivery.rejections)?
        {
            self.admission.push(arrival);
            arrivals += 1;
        }
        if arrivals > 0
            || !self.merge.is_empty()
            || !self.merge.edges.topic.is_past_backlog()
            || self.merge.edges.topic.is_waiting()
        {
            self.last_arrival = Instant::now();
        }
        self.finish_sampling()?;
        Ok(arrivals == DELIVERY_EVENTS)
    }

    fn sides_are_past_backlog(&self) -> bool {
        self.sides.iter().all(|side| side.topic.is_past_backlog())
    }
}

impl Iterator for Live {
    type Item = Result<Delivery, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        (!self.ended).then(|| self.deliver())
    }
}

impl Source for Live {
    fn intake(&self) -> &Intake {
        &self.intake
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        for topic in self.iter_topics() {
            if let Some(positions) = self.intake.positions.get(&topic.name) {
                topic.commit_to_group(positions);
            }
        }
    }
}
