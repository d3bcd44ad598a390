"""The peers, each given its best case. Each runs in a process of its own, so that its threads end with it."""

import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd


def alone(peer: Callable[..., float], *arguments: object) -> float:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(peer, *arguments).result()


def graph_feature_preprocessor(log: pd.DataFrame) -> float:
    """Events a second of IBM Snap ML's feature extraction alone: a one-day window, and no search for cycles."""
    from snapml import GraphFeaturePreprocessor

    ends = pd.factorize(pd.concat([log.src, log.dst]))[0].reshape(2, -1)
    events = np.ascontiguousarray(np.transpose([np.arange(len(log)), *ends, log.timestamp, log.amount]), float)
    peer = GraphFeaturePreprocessor()
    peer.set_params(
        {
            "num_threads": os.cpu_count(),
            "vertex_stats_cols": [4],
            **dict.fromkeys(["vertex_stats", "fan", "degree"], True),
            **dict.fromkeys(["scatter-gather", "temp-cycle", "lc-cycle"], False),
            **dict.fromkeys(["time_window", "vertex_stats_tw", "fan_tw", "degree_tw"], 86_400),
        }
    )
    start = time.perf_counter()
    for first in range(0, len(events), 2048):
        peer.transform(events[first : first + 2048])
    return len(events) / (time.perf_counter() - start)


def pytorch_scorer(device: str = "cpu") -> float:
    """Nodes a second of ReFi-GAD's equations 8 to 15 in stock PyTorch, at its best batch size."""
    import torch
    from torch import nn

    embed, project = nn.Linear(5, 64).to(device), nn.Linear(64, 64, bias=False).to(device)
    layers = [nn.TransformerEncoderLayer(64, 4, 128, batch_first=True).eval().to(device) for _ in range(4)]

    def score(nodes: torch.Tensor) -> torch.Tensor:
        at = torch.arange(len(nodes), device=device)
        hidden, z = (at >= 100) & (at != at[:, None]), embed(nodes)[None]
        for layer in layers:
            z = layer(z, hidden)
        z = z[0]
        variance, centre = torch.var_mean(torch.cat([z[:50], z[100:]]), 0, correction=0)
        h = nn.functional.normalize(project(z * torch.sigmoid((z[50:100].mean(0) - centre) ** 2 / (variance + 1e-6))))
        return (h[100:] @ h[:100].T * 14.3).softmax(1)[:, 50:].sum(1).cpu()

    def rate(batch: int) -> float:
        nodes = torch.rand(100 + batch, 5, device=device)
        score(nodes)
        done, start = 0, time.perf_counter()
        while time.perf_counter() - start < 1:
            done += len(score(nodes))
        return done / (time.perf_counter() - start)

    with torch.no_grad():
        return max(rate(batch) for batch in (128, 512, 2048, *([8192] if device == "cuda" else [])))
