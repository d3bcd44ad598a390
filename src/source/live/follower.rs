//! The edges topic as a process other than the first reads it: the partitions whose cursors it is lent.

use std::collections::{BTreeMap, VecDeque};

use super::LiveSettings;
use super::across::{Errand, Haul, RemoteHealth};
use super::arrival::{Arrival, Edges};
use super::cursor::Cursor;
use super::topic::Topic;
use crate::cluster::{Duty, decoded};
use crate::rejection::{Fault, Rejection};
use crate::source::across::{Invitation, Outcome, answer};
use crate::source::record::Decoder;
use crate::source::{Error, Settings};

/// A partition's part of an answer ends at this many messages, or once they take this many bytes.
const HAUL_MESSAGES: usize = 2048;
const HAUL_BYTES: usize = 4 << 20;

/// Reads this process's partitions of the edges topic for the first, until the processes part.
pub fn consume_share(live: &LiveSettings, settings: &Settings) {
    const STARTED: &str = "only a process that has started is asked";
    let (mut follower, mut events) = (None, 0);
    while settings.peers.answer(Duty::Reading, |errand| match decoded(&errand) {
        Errand::Start(cluster, invitation) => {
            follower = None;
            answer(Follower::start(live, cluster, &invitation, settings).map(|started| follower = Some(started)))
        }
        Errand::Map(keys) => {
            let Follower { edges, settings, .. } = follower.as_mut().expect(STARTED);
            answer(edges.apply_mapping(keys, settings))
        }
        Errand::Read(cursors) => {
            let follower = follower.as_mut().expect(STARTED);
            let haul = follower.haul(cursors);
            let bytes = answer(haul.as_ref());
            for (cursor, arrivals) in haul.into_iter().flat_map(|haul| haul.partitions) {
                events += arrivals.len();
                follower.keep(&cursor, arrivals);
            }
            bytes
        }
        Errand::Reject(refused) => answer(Ok::<_, Error>(follower.as_mut().expect(STARTED).reject(refused))),
    }) {}
    tracing::info!(events, "read its share");
}

struct Follower {
    edges: Edges,
    settings: Settings,
    /// By partition, what has been handed over and may yet be rejected, in order.
    kept: BTreeMap<i32, VecDeque<Box<Arrival>>>,
}

impl Follower {
    fn start(live: &LiveSettings, cluster: Option<String>, invitation: &Invitation, own: &Settings) -> Outcome<Self> {
        let settings = invitation.accept(own)?;
        let connect = || {
            let mut topic = Topic::find(live, &live.edges_topic)?;
            topic.start_monitor().and_then(|()| Edges::new(topic, &settings))
        };
        let edges = connect().map_err(|error| error.to_string())?;
        if cluster.is_none() || edges.topic.cluster_id() != cluster {
            return Err("its --brokers do not show the same cluster id".into());
        }
        Ok(Self { edges, settings, kept: BTreeMap::new() })
    }

    fn keep(&mut self, cursor: &Cursor, arrivals: VecDeque<Box<Arrival>>) {
        let kept = self.kept.entry(cursor.id).or_default();
        kept.drain(..kept.partition_point(|arrival| arrival.message.offset < cursor.held_from));
        kept.extend(arrivals);
    }

    fn haul(&mut self, cursors: Vec<Cursor>) -> Result<Haul, Error> {
        self.edges.topic.listen()?;
        let (mut haul, mut decoder) = (Haul::default(), Decoder::new(&self.settings));
        for cursor in cursors {
            let (index, mut arrivals) = (self.edges.topic.take_up(cursor)?, VecDeque::new());
            let (mut reads, mut bytes) = (0..HAUL_MESSAGES, 0);
            while bytes < HAUL_BYTES
                && reads.next().is_some()
                && let Some(size) = self.edges.read(index, &mut decoder, &mut arrivals, &mut haul.rejections)?
            {
                bytes += size;
            }
            haul.partitions.push((self.edges.topic.partitions[index].cursor.clone(), arrivals));
        }
        let process = self.settings.peers.share.process();
        let (health, add_process) =
            (&self.edges.topic.live.brokers.health, |error| format!("process {process}: {error}"));
        let health = RemoteHealth {
            readiness_error: health.unready().map(add_process),
            liveness_error: health.stuck().map(add_process),
        };
        Ok(Haul { sample: self.edges.sample.as_mut().map(std::mem::take).unwrap_or_default(), health, ..haul })
    }

    fn reject(&mut self, refused: Vec<(i32, i64, Fault)>) -> Vec<Rejection> {
        let reject = |(partition, offset, fault)| {
            let kept = self.kept.entry(partition).or_default();
            let place = kept.binary_search_by_key(&offset, |arrival| arrival.message.offset);
            let arrival = place.ok().and_then(|place| kept.remove(place)).expect("it is kept until it is dealt with");
            arrival.message.reject(&self.edges.topic.name, &self.edges.shape, fault)
        };
        refused.into_iter().map(reject).collect()
    }
}
