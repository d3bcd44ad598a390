//! `edgeprint suggest`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, value_parser};
use edgeprint::archive::Archive;
use edgeprint::party::Party;
use edgeprint::score::suggest::suggest;
use edgeprint::source::Input;
use edgeprint::{spreadsheet, verdicts};
use foldhash::HashSet;

use super::summary::Stdout;

/// List the nodes most worth labelling next, as a CSV file to fill in and give back as --labels
#[derive(Args)]
pub struct Suggest {
    /// The folder of a run's results
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// How many nodes to list, up to 1,000
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = value_parser!(u16).range(1..=1000))]
    count: u16,
}

impl Suggest {
    pub fn run(self) -> Result<()> {
        let (names, mut nodes): (Vec<_>, Vec<_>) = Archive::open(&self.folder)?.candidates()?.into_iter().unzip();
        // Verdicts on a finished run are not in its rows.
        let verdicts = self.folder.join(verdicts::LABELS);
        if verdicts.exists() {
            let labels = Input::read(&[], None, Some(&verdicts), &Default::default())?.labels;
            let judged: HashSet<_> = labels.into_iter().map(|label| label.record.node).collect();
            nodes.iter_mut().zip(&names).for_each(|(node, name)| node.is_labelled |= judged.contains(name));
        }

        let mut file = csv::Writer::from_writer(Stdout);
        file.write_record(["node", "label", "score", "kind"])?;
        for index in suggest(&nodes, self.count.into()) {
            let Party { kind, id } = Party::of(&names[index]);
            file.serialize((spreadsheet::guard(id), "", format!("{:.3}", nodes[index].score), kind))?;
        }
        Ok(file.flush()?)
    }
}
