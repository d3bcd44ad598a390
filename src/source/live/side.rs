//! The topics beside the edges: labels and node attributes.

use super::mapping::{KeySample, log_mapping};
use super::message::{Message, Shape};
use super::topic::Topic;
use crate::rejection::{Fault, Rejection};
use crate::source::intake::{Intake, Step};
use crate::source::record::{Decoder, WIDTH_SAMPLE, commonest_width};
use crate::source::{Error, Kind, KindsMet, Settings};

/// A topic of labels or of attribute records. Its order in time is the cutter's business.
pub struct Side {
    pub topic: Topic,
    kind: Kind,
    settings: Settings,
    pub shape: Shape,
    /// The number of attributes, once the first usable records have settled it.
    width: Option<usize>,
    is_mapped: bool,
    /// The messages that have been rejected as too few to map the topic by.
    inconclusive_count: usize,
    /// The kinds of the nodes that attribute records have made.
    kinds: KindsMet,
}

impl Side {
    pub fn new(topic: Topic, kind: Kind, settings: &Settings) -> Result<Self, Error> {
        let shape = Shape::new(&topic.name, Vec::new(), kind, settings)?;
        Ok(Self {
            topic,
            kind,
            settings: settings.clone(),
            shape,
            width: None,
            is_mapped: false,
            inconclusive_count: 0,
            kinds: KindsMet::default(),
        })
    }

    /// Restores the mapping and the number of attributes that an earlier run inferred.
    pub fn resume(&mut self, intake: &Intake) -> Result<(), Error> {
        self.width = intake.attribute_count;
        if let Some(keys) = intake.get_topic_keys(&self.topic.name, self.kind, &self.settings)? {
            (self.shape, self.is_mapped) = (Shape::new(&self.topic.name, keys, self.kind, &self.settings)?, true);
            log_mapping(&self.topic.name, &self.shape.layout, &[]);
        }
        Ok(())
    }

    /// Adds the records that are ready to `steps`, up to a limit. Says whether there were any.
    pub fn poll(
        &mut self,
        decoder: &mut Decoder,
        steps: &mut Vec<Step>,
        rejections: &mut Vec<Rejection>,
    ) -> Result<bool, Error> {
        let messages = self.read()?;
        if !self.is_mapped
            && let Some((step, notices)) = self.map_fields(&messages, decoder)?
        {
            log_mapping(&self.topic.name, &self.shape.layout, &notices);
            steps.push(step);
        }
        self.decode_messages(&messages, decoder, steps, rejections);
        Ok(!messages.is_empty())
    }

    /// Adds each of `messages` to `steps` or to `rejections`.
    pub fn decode_messages(
        &mut self,
        messages: &[Message],
        decoder: &mut Decoder,
        steps: &mut Vec<Step>,
        rejections: &mut Vec<Rejection>,
    ) {
        for message in messages {
            match self.decode(message, decoder) {
                Ok(step) => steps.push(step),
                Err(fault) => rejections.push(message.reject(&self.topic.name, &self.shape, fault)),
            }
        }
    }

    fn read(&mut self) -> Result<Vec<Message>, Error> {
        self.topic.check()?;
        let mut messages = Vec::new();
        for index in 0..self.topic.partitions.len() {
            let limit = messages.len() + WIDTH_SAMPLE;
            while messages.len() < limit
                && let Some(message) = self.topic.poll(index)?
            {
                messages.push(message);
            }
        }
        Ok(messages)
    }

    /// Maps the fields, and counts any attributes, if these first `messages` suffice. Returns the step and its notices.
    pub fn map_fields(
        &mut self,
        messages: &[Message],
        decoder: &mut Decoder,
    ) -> Result<Option<(Step, Vec<String>)>, Error> {
        let mut sample = KeySample::default();
        for message in messages {
            sample.add_message(message, &self.shape, self.kind, &self.settings);
        }
        if !sample.is_conclusive(self.inconclusive_count, self.kind, &self.settings) {
            self.inconclusive_count += sample.message_count;
            return Ok(None);
        }
        let (mapping, notices) = sample.infer_mapping(&self.topic.name, self.kind, &self.settings)?;
        self.shape = Shape::new(&self.topic.name, mapping.keys.clone(), self.kind, &self.settings)?;
        if self.kind == Kind::Attributes {
            let decode =
                |message: &Message| message.decode(&self.shape, |row| decoder.attributes(row, self.width)).ok();
            let Some(width) = commonest_width(&messages.iter().filter_map(decode).collect::<Vec<_>>()) else {
                return Ok(None);
            };
            self.width = self.width.or(Some(width));
        }
        self.is_mapped = true;
        Ok(Some((Step::Mapping(self.topic.name.clone(), mapping), notices)))
    }

    fn decode(&mut self, message: &Message, decoder: &mut Decoder) -> Result<Step, Fault> {
        message.decode(&self.shape, |row| match self.kind {
            Kind::Attributes => {
                let attributes = decoder.attributes(row, self.width)?;
                self.kinds.meet(&attributes.record.node).map(|()| Step::Attributes(attributes))
            }
            _ => decoder.label(row).map(Step::Label),
        })
    }
}
