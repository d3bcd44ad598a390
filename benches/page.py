"""Timing the page's views against a finished run."""

import json
import subprocess
import time
import urllib.request
from pathlib import Path

import numpy as np
import pandas as pd

import product

ASKED = 20


def slowest_views(out: Path, rng: np.random.Generator) -> dict[str, float]:
    """The longest that each view took, in milliseconds, over different cases and nodes."""
    nodes = pd.read_parquet(out / "final.parquet", columns=["node", "degree"]).sort_values("degree").node
    command = [str(word) for word in (product.BINARY, "serve", out, "--listen=127.0.0.1:0")]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    try:
        assert server.stdout
        site = server.stdout.readline().split()[-1]
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def ask(path: str) -> bytes:
            with opener.open(f"{site}/api/{path}") as answer:
                return bytes(answer.read())

        def milliseconds(path: str) -> float:
            start = time.perf_counter()
            ask(path)
            return 1000 * (time.perf_counter() - start)

        largest = json.loads(ask("cases?sort=nodes"))["cases"][:ASKED]
        views = {
            "the queue": [f"cases?status=open&sort={sort}" for sort in ("score", "time", "nodes")] + ["cases?text=12"],
            "its export": ["cases.csv"],
            "the largest cases": [f"cases/{case['case_id']}" for case in largest],
            "any node": [f"node?id={node}" for node in rng.choice(nodes, ASKED)],
            "the largest hubs": [f"node?id={node}" for node in nodes.iloc[-ASKED:]],
            "the support set": ["support"],
        }
        return {view: max(map(milliseconds, paths)) for view, paths in views.items()}
    finally:
        server.terminate()
        server.wait()
