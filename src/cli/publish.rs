//! `edgeprint publish`.

use std::io::Write;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use arrow_array::RecordBatch;
use clap::Args;
use compact_str::CompactString;
use edgeprint::sink::{Producer, records};
use edgeprint::source::{Input, Kind};
use edgeprint::stop::Stop;

use super::kafka::BrokerOptions;
use super::reading::ReadOptions;
use super::replay::{check_rejections, mention_readings, mention_rejections};
use super::summary::{Stdout, count};
use super::{notice, progress};

/// The most records sent in one burst.
const BURST: usize = 4096;

/// How many bursts a second make traffic steady.
const BURSTS_A_SECOND: usize = 100;

/// Send an edge log, a label file or a file of node attributes to a Kafka topic
#[derive(Args)]
pub struct Publish {
    /// A file or folder as for replay. Its header tells what it holds, and edges are sent in order of time
    #[arg(value_name = "LOG")]
    file: PathBuf,
    /// The topic to send to
    #[arg(long)]
    topic: String,
    /// Records a second [default: as fast as Kafka takes them]
    #[arg(long, value_name = "N")]
    rate: Option<NonZeroU32>,
    #[command(flatten)]
    kafka: BrokerOptions,
    #[command(flatten)]
    read: ReadOptions,
}

/// A file's records in bursts, and the column that keys their messages.
type Bursts = (Box<dyn Iterator<Item = RecordBatch>>, &'static str);

impl Publish {
    pub fn run(self) -> Result<()> {
        let hashing = "give --shared-key, so that a value has the same hash each time that it is sent";
        ensure!(!self.read.payments.lacks_key(), "publish hashes the values of --shared; {hashing}");
        let settings = self.read.source(&[])?;
        let (kind, mut input) = Input::read_any(&self.file, &settings)?;
        let (report, usable) =
            (std::mem::take(&mut input.report), input.log.len() + input.labels.len() + input.attributes.len());
        let (bursts, key) = self.bursts(kind, input, settings.sharing.columns.kinds());
        mention_readings(&report);
        report.notices.iter().for_each(notice);
        mention_rejections(&report);

        let producer = Producer::connect(&self.kafka.brokers()?, &self.topic)?;
        let bar = progress::bar("Sending", usable, "records");
        let (stop, started, mut sent) = (Stop::on_signal()?, Instant::now(), 0);
        for burst in bursts.take_while(|_| !stop.is_requested()) {
            if let Some(rate) = self.rate {
                thread::sleep((Duration::from_secs(sent as u64) / rate.get()).saturating_sub(started.elapsed()));
            }
            producer.send(&self.topic, &burst, key)?;
            sent += burst.num_rows();
            bar.set_position(sent as u64);
        }
        producer.flush()?;
        drop(bar);

        ensure!(sent == usable, "stopped by a signal after {} of {} records", count(sent), count(usable));
        let seconds = started.elapsed().as_secs_f64();
        writeln!(Stdout, "Sent {} records to {} in {seconds:.2} s", count(sent), self.topic)?;
        check_rejections(&report)
    }

    fn bursts(&self, kind: Kind, input: Input, shared: Vec<CompactString>) -> Bursts {
        let size = self.rate.map_or(BURST, |rate| (rate.get() as usize / BURSTS_A_SECOND).clamp(1, BURST));
        let by_node = |table: RecordBatch| -> Bursts {
            let rows = table.num_rows();
            (Box::new((0..rows).step_by(size).map(move |start| table.slice(start, size.min(rows - start)))), "node")
        };
        match kind {
            Kind::Edge => {
                let timed = input.log.is_timed();
                (
                    Box::new(
                        input.log.into_sorted_blocks(size).map(move |events| records::events(&events, timed, &shared)),
                    ),
                    "src",
                )
            }
            Kind::Label | Kind::Rate => by_node(records::labels(&input.labels)),
            Kind::Attributes => by_node(records::attributes(&input.attributes)),
        }
    }
}
