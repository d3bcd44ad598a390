//! At a tolerance of 0, the five values equal those of an independent implementation.

use edgeprint::engine::VALUE_NAMES;
use edgeprint::sink::write_events;

use super::{sets, shuffled};
use crate::support::{Sandbox, by_node, read_table};

#[test]
#[cfg_attr(not(has_data), ignore = "needs EDGEPRINT_DATA")]
fn shuffled_graphs_match_their_expected_values() {
    let graphs: Vec<_> = sets("graphs").into_iter().filter(|graph| graph.join("expected.parquet").exists()).collect();
    assert!(!graphs.is_empty());
    for graph in graphs {
        let sandbox = Sandbox::new();
        write_events(&sandbox.path("edges.parquet"), [shuffled(&graph, 20)]).unwrap();
        let nodes = graph.join("nodes.parquet");
        sandbox.succeed(&format!("replay edges.parquet --nodes {} --tolerance 0 --out out", nodes.display()));
        let expected = by_node(&read_table(&graph.join("expected.parquet")), &VALUE_NAMES);
        let (mut last_tick, all) = (sandbox.table("out/scores"), sandbox.table("out/final.parquet"));
        last_tick.retain(|row| row["tick"] == all[0]["tick"]);
        assert!(last_tick.len() > 100 && all.len() == expected.len());
        for (node, found) in [last_tick, all].iter().flat_map(|rows| by_node(rows, &VALUE_NAMES)) {
            for ((name, found), expected) in VALUE_NAMES.iter().zip(found).zip(&expected[&node]) {
                let (found, expected) = (found.as_f64().unwrap(), expected.as_f64().unwrap());
                let is_close = (found - expected).abs() <= 1e-4 * expected.abs().max(1.0);
                assert!(is_close, "{}: {name} of {node} is {found}, not {expected}", graph.display());
            }
        }
    }
}
