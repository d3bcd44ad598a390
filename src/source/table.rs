//! A file of records in any format, decoded in parallel.

use std::sync::Arc;

use rayon::iter::{ParallelBridge, ParallelIterator};

use super::chunk::{Chunk, Records, Tally};
use super::csv::Separator;
use super::header::Header;
use super::json::Paths;
use super::layout::Layout;
use super::limits::{MOST_COLUMNS, MOST_REJECTIONS};
use super::lines::{Lines, line_end};
use super::number::{DecimalMark, Numbers};
use super::origin::{Opened, Origin};
use super::preamble::{self, Preamble};
use super::spelling::Evidence;
use super::{Error, Kind, Settings, csv, json, parquet};
use crate::format::Format;

/// The most chunks for each thread that are decoded before any is handed on.
const WAVE: usize = 16;

type Parts<'a> = Box<dyn Iterator<Item = Result<Records, Error>> + Send + 'a>;

/// An open file whose columns are matched to one kind of record.
pub struct Table<'a> {
    pub origin: &'a Origin,
    pub layout: Layout,
    /// How the file is read, in words that hold for any other that is read alike.
    pub reading: String,
    /// The first time, as it is written and as it is read.
    pub example: Option<String>,
    /// What else the user should know.
    pub notices: Vec<String>,
    parts: Parts<'a>,
}

enum Body {
    Csv(Lines, csv::Dialect),
    Json(Lines),
    Parquet(Box<parquet::Reader>),
}

impl<'a> Table<'a> {
    pub fn open(origin: &'a Origin, kind: Kind, settings: &Settings) -> Result<Self, Error> {
        let file = &origin.name;
        let (header, body, form) = open_body(origin, kind, settings)?;
        let mut layout = Layout::new(&header, kind, settings)?;
        let mut reading = format!("{form}, as {}", layout.mapping());
        let separator = if let Body::Csv(_, dialect) = &body { Some(dialect.separator) } else { None };
        if matches!(body, Body::Json(_)) {
            layout.expect_every_field(kind, settings);
        }

        let doubt = "no name in the header is known; if that line is a record, add --header no";
        let mut notices = Vec::from_iter(header.may_be_record.then(|| doubt.to_owned()));

        let mut parts = body.into_parts(origin, &layout)?;
        let (first, mut example) = (parts.next().transpose()?, None);
        if let Some(records) = &first {
            let is_chosen = kind.fields().any(|field| settings.choice(kind, field).is_some());
            let is_in_usual_order = kind == Kind::Edge && !header.is_named && !is_chosen;
            let evidence = Evidence::gather(&Chunk { number: 0, file, layout: &layout, records }, is_in_usual_order);
            if let Some(separator) = separator {
                layout.numbers = evidence.numbers(settings, separator == Separator::Semicolon);
            }
            if layout.numbers == Numbers::Marked(DecimalMark::Comma) {
                reading += ", with decimal commas";
            }
            layout.dates = evidence.dates(file, &layout, &settings.clock)?;
            if let Some(dates) = layout.dates {
                reading += &format!(", with dates as {dates}");
            }
            if is_in_usual_order {
                evidence.check_usual_order(file, &layout, &settings.clock)?;
            }
            notices.extend(layout.drop_attributes(evidence.text_attributes()));
            example = evidence.example(&layout, &settings.clock);
        }
        notices.extend(layout.notices(kind));
        Ok(Self { origin, layout, reading, example, notices, parts: Box::new(first.map(Ok).into_iter().chain(parts)) })
    }

    /// The columns of a file, if it holds records of `kind`.
    pub fn header(origin: &Origin, kind: Kind, settings: &Settings) -> Result<Header, Error> {
        Ok(open_body(origin, kind, settings)?.0)
    }

    /// Gives each chunk to `decode` on some thread, and what that made to `keep` in the order of the file.
    pub fn read<T: Send>(
        self,
        decode: impl Fn(&Chunk<'_>) -> T + Sync,
        mut keep: impl FnMut(T) -> Result<Tally, Error>,
    ) -> Result<Tally, Error> {
        let Self { origin, layout, parts, .. } = self;
        // A reader that has failed must not be asked again.
        let parts = parts.scan(false, |failed, part| (!std::mem::replace(failed, part.is_err())).then_some(part));
        let (mut parts, mut total, mut size) = (parts.enumerate().fuse(), Tally::default(), 1);
        let mut flawed = 0;
        loop {
            let decode = |(number, records): (usize, Result<Records, Error>)| {
                Ok((number, decode(&Chunk { number, file: &origin.name, layout: &layout, records: &records? })))
            };
            let mut wave = parts.by_ref().take(size).par_bridge().map(decode).collect::<Result<Vec<_>, Error>>()?;
            if wave.is_empty() {
                return Ok(total);
            }
            // Waves start small, so that a file of nothing but faults is given up early.
            size = (2 * size).min(WAVE * rayon::current_num_threads());
            wave.sort_unstable_by_key(|&(number, _)| number);
            for (_, made) in wave {
                let tally = keep(made)?;
                total.accepted += tally.accepted;
                flawed += tally.rejections.iter().filter(|rejection| rejection.is_flawed()).count();
                total.rejections.extend(tally.rejections);
                if flawed > total.accepted.max(MOST_REJECTIONS) {
                    return Err(Error::MostlyRejected { last: total.rejections.pop().expect("there are many").into() });
                }
            }
        }
    }
}

impl Body {
    fn into_parts<'a>(self, origin: &'a Origin, layout: &Layout) -> Result<Parts<'a>, Error> {
        let io_error = |cause| origin.failed(cause);
        let parquet_error = |cause| Error::Parquet { file: origin.name.clone(), cause };
        Ok(match self {
            Self::Csv(lines, dialect) => {
                let dialect = Arc::new(dialect);
                let cutter = dialect.clone();
                let blocks = lines.blocks(move |text, at| cutter.record_end(text, at));
                Box::new(blocks.map(move |block| Ok(Records::Csv(block.map_err(io_error)?, dialect.clone()))))
            }
            Self::Json(lines) => {
                let paths = Arc::new(Paths::new(layout));
                Box::new(
                    lines.blocks(line_end).map(move |block| Ok(Records::Json(block.map_err(io_error)?, paths.clone()))),
                )
            }
            Self::Parquet(reader) => {
                let batches = parquet::batches(*reader, layout.used()).map_err(parquet_error)?;
                Box::new(batches.map(move |batch| batch.map(Records::Parquet).map_err(parquet_error)))
            }
        })
    }
}

/// A file's columns, the rest of it, and its form in words.
fn open_body(origin: &Origin, kind: Kind, settings: &Settings) -> Result<(Header, Body, String), Error> {
    let (file, io_error) = (origin.name.clone(), |cause| origin.failed(cause));
    let (mut header, body, form) = match origin.open().map_err(io_error)? {
        Opened::Parquet(handle) => {
            let reader = parquet::open(handle).map_err(|cause| Error::Parquet { file: file.clone(), cause })?;
            let names = reader.schema().fields().iter().map(|field| field.name().trim().to_owned()).collect();
            (Header::named(file, names), Body::Parquet(Box::new(reader)), "Parquet".into())
        }
        Opened::Text(bytes) => {
            let mut lines = Lines::new(bytes).map_err(io_error)?;
            if origin.named_format() == Some(Format::JsonLines) || json::starts(lines.peek()) {
                (json_header(lines.peek(), file, kind, settings)?, Body::Json(lines), "JSON Lines".into())
            } else {
                let Preamble { dialect, header, end, description } =
                    preamble::read(lines.peek(), &file, kind, settings)?;
                lines.take(end).map_err(io_error)?;
                (header, Body::Csv(lines, dialect), description)
            }
        }
    };
    if header.width > MOST_COLUMNS {
        return Err(Error::TooManyColumns { place: header.place });
    }
    header.add_partition(&origin.partition);
    Ok((header, body, form))
}

/// The keys of the first records, and those of the user's paths that lead to a value in any of them.
fn json_header(text: &[u8], file: String, kind: Kind, settings: &Settings) -> Result<Header, Error> {
    let records = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).filter(|record| !record.is_empty());
    let mut header = match json::keys(records.clone()) {
        Ok(names) if names.is_empty() => return Err(Error::Empty { file }),
        Ok(names) => Header::named(file, names),
        Err(fault) => return Err(Error::NotJsonLines { file, cause: fault.detail }),
    };
    for path in settings.chosen_names(kind).filter(|path| json::any_has(records.clone(), path)) {
        header.expect(path);
    }
    Ok(header)
}
