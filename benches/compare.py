"""Prints the table in docs/performance.md, or the rows named. Each side runs alone, and the best of three counts."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

import logs
import page
import peers
import product

SEED = int(os.environ.get("SEED", "2027"))
KAFKA_ROWS = ["6", "7", "8", "13"]


def report(row: int, work: str, figure: object, against: str = "") -> None:
    print(f"| {row} | {work} | {figure} | {against} |", flush=True)


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder, self.rng = folder, np.random.default_rng(SEED)
        self.stream = logs.stream(1_000_000, self.rng)

    def replayer(self, log: pd.DataFrame, ending: str = "csv") -> Callable[..., product.Run]:
        edges, labels = logs.save(log, self.folder, ending)
        return lambda *options, **how: product.best(self.folder, "replay", edges, "--labels", labels, *options, **how)

    @cached_property
    def plain(self) -> product.Run:
        """Row 1's replay, which other rows are measured against."""
        return self.replayer(self.stream)()

    def beside_peer(self, row: int, log: pd.DataFrame, runs: dict[str, list[str]]) -> None:
        """The sides take turns, so that a slow spell of the machine falls on both."""
        replay, peer, ours = self.replayer(log), 0.0, dict[str, product.Run]()
        for _ in range(3):
            peer = max(peer, peers.alone(peers.graph_feature_preprocessor, log))
            for work, options in runs.items():
                run = replay(*options, rounds=1)
                ours[work] = max(run, ours.get(work, run), key=lambda one: one.rate)
        for work, run in ours.items():
            report(row, work, run, f"{run.rate / peer:.1f} times the peer's {peer:,.0f}")

    def beside_plain(self, row: int, work: str, run: product.Run) -> None:
        report(row, work, run, f"{run.rate / self.plain.rate:.2f} of row 1")

    def row_1(self) -> None:
        runs = {"window `all`": [], "window `1d`": ["--window=1d"], "`--detector refi`": ["--detector=refi"]}
        self.beside_peer(1, self.stream, {f"1M events, {name}": options for name, options in runs.items()})

    def row_2(self) -> None:
        data = os.environ.get("EDGEPRINT_DATA")
        for path in sorted(Path(data).glob("logs/*/edges.parquet")) if data else []:
            log = pd.read_parquet(path)
            if "amount" in log:
                seconds = (log.timestamp - pd.Timestamp(0, tz="UTC")).dt.total_seconds().astype(int)
                self.beside_peer(2, log.assign(timestamp=seconds), {path.parent.name: []})

    def row_3(self) -> None:
        command = ["cargo", "bench", "--quiet", "--bench", "scorer"]
        output = subprocess.run(command, cwd=product.ROOT, check=True, capture_output=True, text=True).stdout
        ours = max(map(float, re.findall(r"Fast precision, batch \d+: (\d+)", output)))
        peer = max(peers.alone(peers.pytorch_scorer) for _ in range(3))
        report(3, "The `refi` scorer alone", f"{ours:,.0f} nodes/s", f"{ours / peer:.0f} times PyTorch's {peer:,.0f}")

    def row_4(self) -> None:
        for work, (make, window) in logs.HARD_SHAPES.items():
            self.beside_plain(4, work, self.replayer(make(self.rng))(f"--window={window}"))

    def row_5(self) -> None:
        self.beside_plain(5, "10M events over 2M accounts", self.replayer(logs.stream(10_000_000, self.rng))(rounds=1))

    def row_9(self) -> None:
        replay, core = self.replayer(self.stream), {min(os.sched_getaffinity(0))}
        turns = [
            (replay("--threads=1", cores=core, rounds=1).rate, replay("--threads=2", rounds=1).rate) for _ in range(3)
        ]
        one, two = np.max(turns, axis=0)
        report(9, "Two cores against one", f"{two:,.0f} against {one:,.0f} events/s", f"{two / one:.2f} times")

    def row_10(self) -> None:
        report(10, "1,000 events, from start to exit", f"{self.replayer(logs.stream(1000, self.rng))().seconds:.3f} s")

    def row_11(self) -> None:
        self.beside_plain(11, "A clique of 2,000 nodes", self.replayer(logs.clique(self.rng))(rounds=1))

    def row_12(self) -> None:
        for ending in "jsonl", "parquet":
            self.beside_plain(12, f"Row 1 from `.{ending}`", self.replayer(self.stream, ending)())
        nodes = pd.DataFrame(self.rng.normal(size=(200_000, 64)).astype("f4")).add_prefix("a").rename_axis("node")
        nodes.reset_index().to_parquet(self.folder / "nodes.parquet")
        run = self.replayer(self.stream)("--nodes", self.folder / "nodes.parquet")
        self.beside_plain(12, "Row 1 with 64 attributes", run)

    def row_14(self) -> None:
        edges, labels = logs.save(self.stream, self.folder, "csv")
        turns = [
            (
                product.run(self.folder, "replay", edges, is_detected=False).rate,
                product.run(self.folder, "replay", edges, "--labels", labels).rate,
            )
            for _ in range(3)
        ]
        without, labelled = np.max(turns, axis=0)
        report(14, "Row 1 with no labels", f"{without:,.0f} events/s", f"{without / labelled:.2f} of row 1")

    def row_15(self) -> None:
        run = self.replayer(self.stream)("--detector=declare", rounds=1)
        report(15, "Row 1 with `--detector declare`", f"{run.seconds:.0f} s, {run.peak:,.0f} MB")

    def row_16(self) -> None:
        self.replayer(logs.stream(10_000_000, self.rng))("--alerts-per-day=3500", rounds=1)
        totals = json.loads((self.folder / "out/run.json").read_text())["summary"]
        views = page.slowest_views(self.folder / "out", self.rng)
        figures = "; ".join(f"{view} {slowest:.0f} ms" for view, slowest in views.items())
        report(16, f"The page, with {totals['alerts']:,} alerts and {totals['nodes']:,} nodes", f"at worst: {figures}")

    def live(self, rows: list[str]) -> None:
        script = [sys.executable, "-B", product.ROOT / "benches/live.py", self.folder, SEED, self.plain.rate, *rows]
        subprocess.run([str(word) for word in (product.ROOT / "scripts/with-kafka", *script)], check=True)


def main(rows: list[str]) -> None:
    print("| | Work | Edgeprint | Against |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        for row in rows:
            if row not in KAFKA_ROWS:
                getattr(bench, f"row_{row}")()
        if live := [row for row in rows if row in KAFKA_ROWS]:
            bench.live(live)


if __name__ == "__main__":
    main(sys.argv[1:] or [str(row) for row in range(1, 17)])
