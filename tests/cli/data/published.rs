//! Public files replay as their publishers give them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Read;

use crate::support::{Sandbox, assert_says, column};

#[test]
#[cfg_attr(not(has_data), ignore = "needs EDGEPRINT_DATA")]
fn published_files_need_no_option_and_give_the_right_degrees() {
    // Each file's lines above the records, and the position of its sender.
    for (name, above, sender) in [
        ("sx-mathoverflow.txt.gz", 0, 0),
        ("networkadex.txt", 0, 0),
        ("soc-sign-bitcoinalpha.csv", 1, 0),
        ("ml_bitcoinalpha.csv", 1, 1),
        ("ml_bitcoinotc.csv", 1, 1),
    ] {
        let (path, mut text) = (super::path("as_published").join(name), String::new());
        let mut file: Box<dyn Read> = Box::new(fs::File::open(&path).unwrap());
        if name.ends_with(".gz") {
            file = Box::new(flate2::read::GzDecoder::new(file));
        }
        file.read_to_string(&mut text).unwrap();
        let mut neighbours = BTreeMap::<_, BTreeSet<_>>::new();
        for line in text.lines().skip(above) {
            let ends: Vec<_> = line.split([' ', ',']).skip(sender).collect();
            for (node, other) in [(ends[0], ends[1]), (ends[1], ends[0])] {
                neighbours.entry(node.to_owned()).or_default().extend((node != other).then_some(other));
            }
        }

        let sandbox = Sandbox::new();
        assert_says(&sandbox.succeed(&format!("replay {} --out out", path.display())), &["Rejected  0"]);
        let rows = sandbox.table("out/final.parquet");
        let found: BTreeMap<_, _> = column(&rows, "node").into_iter().zip(column(&rows, "degree")).collect();
        let expected = neighbours.into_iter().map(|(node, others)| (node, format!("{}.0", others.len()))).collect();
        assert!(found == expected, "the degrees of {name}");
    }
}
