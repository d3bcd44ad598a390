"""The logs that are timed."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

DAY = 86_400
START = 1_700_000_000


def payments(src: np.ndarray, dst: np.ndarray, rng: np.random.Generator, days: int = 30) -> pd.DataFrame:
    times = START + np.sort(rng.integers(0, days * DAY, len(src)))
    return pd.DataFrame(
        {"src": src, "dst": dst, "timestamp": times, "amount": rng.lognormal(4, 1.3, len(src)).round(2)}
    )


def stream(events: int, rng: np.random.Generator) -> pd.DataFrame:
    """Payments among a fifth as many accounts, whose popularity follows a power law."""
    accounts = events // 5

    def party(skew: float) -> np.ndarray:
        weight = np.arange(1, accounts + 1) ** -skew
        return rng.permutation(accounts)[rng.choice(accounts, events, p=weight / weight.sum())]

    return payments(party(0.5), party(0.9), rng)


def hub(rng: np.random.Generator) -> pd.DataFrame:
    return payments(np.arange(1, 1_000_001), np.zeros(1_000_000, int), rng)


def two_hubs(rng: np.random.Generator) -> pd.DataFrame:
    order = rng.permutation(1_000_000)
    return payments(2 + order // 2, order % 2, rng)


def pair(rng: np.random.Generator) -> pd.DataFrame:
    src = rng.integers(0, 2, 1_000_000)
    return payments(src, 1 - src, rng)


def expiring_hub(rng: np.random.Generator) -> pd.DataFrame:
    """A hub's 999,000 payments, then a gap longer than the window of 31 days."""
    log = hub(rng)
    log.loc[999_000:, "timestamp"] += 60 * DAY
    return log


def clique(rng: np.random.Generator) -> pd.DataFrame:
    src, dst = rng.permutation(np.transpose(np.triu_indices(2000, 1))).T
    return payments(src, dst, rng)


def strangers(rng: np.random.Generator) -> pd.DataFrame:
    """Accounts that are each seen once."""
    return payments(np.arange(0, 12_000_000, 2), np.arange(1, 12_000_000, 2), rng, days=90)


HARD_SHAPES: dict[str, tuple[Callable[[np.random.Generator], pd.DataFrame], str]] = {
    "one hub with 1M neighbours": (hub, "all"),
    "two hubs sharing 500,000": (two_hubs, "all"),
    "one pair paying each other 1M times": (pair, "all"),
    "a hub's history expiring at once": (expiring_hub, "31d"),
}


def save(log: pd.DataFrame, folder: Path, ending: str = "csv") -> tuple[Path, Path]:
    """Writes the log, and labels for its first 100 accounts: 50 of each class."""
    edges, labels = folder / f"edges.{ending}", folder / "labels.csv"
    if ending == "csv":
        log.to_csv(edges, index=False)
    elif ending == "jsonl":
        log.to_json(edges, orient="records", lines=True)
    else:
        log.to_parquet(edges)
    first = pd.unique(log[["src", "dst"]].head(100_000).to_numpy().ravel())[:100]
    pd.DataFrame({"node": first, "label": 1 - np.arange(len(first)) % 2}).to_csv(labels, index=False)
    return edges, labels
