"""Measures what kinds and shared things gain on generated traffic: kinds.py BINARY [SEED...]

Needs pandas, pyarrow and scikit-learn.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from sklearn.metrics import average_precision_score

# Each way to read the log: the start of its files' names, and its options.
READINGS = {
    "neither": ("flat_", ""),
    "kinds": ("", ""),
    "things": ("flat_", "--shared device,card"),
    "both": ("", "--shared device,card"),
    "both, customers alert": ("", "--shared device,card --alert-kinds customer"),
}


def write_without_kinds(folder: Path) -> None:
    """Generated ids differ between the kinds, so this merges no nodes."""
    edges = pd.read_parquet(folder / "edges.parquet")
    edges.drop(columns=["src_kind", "dst_kind"]).to_parquet(folder / "flat_edges.parquet")
    labels = pd.read_parquet(folder / "known_labels.parquet")
    labels["kind"] = labels["kind"].where(labels["kind"] == "transaction", "account")
    labels.to_parquet(folder / "flat_known_labels.parquet")


def measure(folder: Path) -> dict[str, float]:
    planted = pd.read_csv(folder / "planted.csv")
    ringed = planted.node[planted.pattern == "device-ring"]
    parties = pd.read_parquet(folder / "labels.parquet")
    final = pd.read_parquet(folder / "out/final.parquet")
    final = final[final.node.isin(parties.node) & ~final.labelled]
    alerts = pd.read_parquet(folder / "out/alerts")
    return {
        "AUPRC": average_precision_score(final.node.isin(planted.node), final.score),
        "planted alerted": final.node[final.node.isin(planted.node)].isin(alerts.node).mean(),
        "device rings alerted": final.node[final.node.isin(ringed)].isin(alerts.node).mean(),
        "alerts on merchants": alerts.node.isin(parties.node[parties.kind == "merchant"]).mean(),
    }


def trial(binary: Path, seed: str, folder: Path) -> list[dict[str, object]]:
    def run(arguments: str) -> None:
        subprocess.run([binary, *arguments.split()], cwd=folder, check=True, capture_output=True)

    run(f"generate --events 100000 --seed {seed} --out . --overwrite")
    write_without_kinds(folder)
    rows: list[dict[str, object]] = []
    for labels in ("none", "40"):
        for reading, (prefix, options) in READINGS.items():
            given = "" if labels == "none" else f"--labels {prefix}known_labels.parquet"
            run(f"replay {prefix}edges.parquet --rates rates.csv {options} {given} --out out --overwrite")
            rows.append({"labels": labels, "read with": reading, **measure(folder)})
    return rows


if __name__ == "__main__":
    seeds = sys.argv[2:] or ["101", "102", "103", "104", "105"]
    with tempfile.TemporaryDirectory() as scratch:
        trials = [row for seed in seeds for row in trial(Path(sys.argv[1]).resolve(), seed, Path(scratch))]
    print((100 * pd.DataFrame(trials).groupby(["labels", "read with"], sort=False).mean()).round(1).to_string())
