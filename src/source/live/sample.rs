//! The first messages of the topics, read as the service would read them but leaving no trace.

use std::collections::BTreeSet;
use std::thread;
use std::time::Instant;

use super::message::Message;
use super::side::Side;
use super::topic::Topic;
use super::{LiveSettings, NAP};
use crate::event::{Event, Events};
use crate::source::intake::Step;
use crate::source::layout::Row;
use crate::source::record::Decoder;
use crate::source::{Error, Input, Kind, Log, Reading, Settings};

impl Input {
    /// Up to about `most` messages from the start of each topic. Nothing is sent or committed.
    pub fn sample(live: &LiveSettings, settings: &Settings, most: usize) -> Result<Self, Error> {
        let live = LiveSettings { until_end: true, ..live.clone() };
        let (mut input, mut events) = (Self::from_events([], Vec::new()), Events::default());
        let (mut decoder, mut steps) = (Decoder::new(settings), Vec::new());
        for (name, kind) in live.topics() {
            let mut side = Side::new(Topic::find(&live, name)?, kind, settings)?;
            let messages = first_messages(&mut side.topic, &live, most)?;
            let mut forms: BTreeSet<_> = side.topic.schemas.languages().collect();
            forms.extend(messages.iter().any(Message::is_plain).then_some("JSON"));
            let forms = if messages.is_empty() { "no messages".into() } else { Vec::from_iter(forms).join(" and ") };
            let report = &mut input.report;
            let (records, rejected) = (messages.len(), report.rejections.len());
            if let Some((_, notices)) = side.map_fields(&messages, &mut decoder)? {
                report.notices.extend(notices.iter().map(|notice| format!("topic {name}: {notice}")));
            }
            if kind == Kind::Edge {
                for message in messages {
                    let keep = |row: Row<'_>| {
                        decoder
                            .event(row, message.time)
                            .map(|event| events.push(Event { id: &message.id_of(event), ..event }))
                    };
                    if let Err(fault) = message.decode(&side.shape, keep) {
                        report.rejections.push(message.reject(name, &side.shape, fault));
                    }
                }
            } else {
                side.decode_messages(&messages, &mut decoder, &mut steps, &mut report.rejections);
            }
            report.records += records;
            report
                .unusable_files
                .extend((records > 0 && report.rejections.len() - rejected == records).then(|| name.clone()));
            let how = format!("{forms}, as {}", side.shape.layout.mapping());
            report.readings.push(Reading { source: format!("topic {name}"), others: 0, how, example: None });
        }
        for step in steps {
            match step {
                Step::Label(label) => input.labels.push(label),
                Step::Attributes(attributes) => input.attributes.push(attributes),
                _ => {}
            }
        }
        Ok(Self { log: Log::new([events]), ..input })
    }
}

fn first_messages(topic: &mut Topic, live: &LiveSettings, most: usize) -> Result<Vec<Message>, Error> {
    topic.start(Default::default())?;
    let (mut messages, mut last_heard) = (Vec::new(), Instant::now());
    let mut counts = vec![0; topic.partitions.len()];
    let share = most.div_ceil(counts.len().max(1));
    while let Some(index) = (0..counts.len()).find(|&at| counts[at] < share && !topic.partitions[at].cursor.is_spent())
    {
        match topic.poll(index)? {
            Some(message) => {
                messages.push(message);
                counts[index] += 1;
                last_heard = Instant::now();
            }
            None if last_heard.elapsed() > live.brokers.timeout => {
                let cause = live.brokers.registry_trouble().unwrap_or("waiting for Kafka".into());
                return Err(Error::Stalled { topic: topic.name.clone(), cause });
            }
            None => thread::sleep(NAP),
        }
    }
    Ok(messages)
}
