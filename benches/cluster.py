"""Prints the figures in docs/cluster.md: cluster.py [speed] [memory] [skew]

Needs NumPy, pandas and a release build. BINARY names another build, and SEED picks the generated logs.
"""

import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import logs
import product

BINARY = os.environ.get("BINARY", product.BINARY)
CORES = sorted(os.sched_getaffinity(0))


@dataclass
class Run:
    seconds: float
    # For each process: its most resident megabytes, its seconds on a core, and the bytes that it sent.
    peaks: list[float]
    work: list[float]
    sent: list[int]


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as port:
        return f"127.0.0.1:{port.getsockname()[1]}"


def peaks(processes: list[subprocess.Popen[str]]) -> list[float]:
    """Watches until all have ended. `ru_maxrss` would not do: a child's starts at this script's own."""
    most = [0.0] * len(processes)
    while any(sizes := [product.megabytes(process.pid).get("VmHWM:", 0.0) for process in processes]):
        most = list(map(max, most, sizes))
        time.sleep(0.02)
    return most


def replay(folder: Path, files: tuple[Path, Path], count: int) -> Run:
    """Each process has one thread, and a core of its own while there are enough."""
    cluster, start = ",".join(free_address() for _ in range(count)), time.perf_counter()
    command = [BINARY, "replay", files[0], "--labels", files[1], "--out", folder / "out", "--overwrite", "--threads=1"]
    processes = [
        subprocess.Popen(
            ["taskset", "-c", str(CORES[process % len(CORES)]), *map(str, command)]
            + [f"--cluster={cluster}", f"--process={process}"],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        for process in range(count)
    ]
    run = Run(0, peaks(processes), [], [])
    for process in processes:
        log = process.stderr.read() if process.stderr else ""
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise RuntimeError(log)
        run.work.append(usage.ru_utime + usage.ru_stime)
        run.sent.append(sum(map(int, re.findall(r"bytes=(\d+)", log))))
    run.seconds = time.perf_counter() - start
    return run


def listed(figures: list[float]) -> str:
    return ", ".join(f"{figure:,.0f}" if figure >= 100 else f"{figure:.1f}" for figure in figures)


def speed(folder: Path, rng: np.random.Generator) -> None:
    files = logs.save(logs.stream(1_000_000, rng), folder)
    turns = [[replay(folder, files, count) for count in (1, 2)] for _ in range(3)]
    one, two = (min(runs, key=lambda run: run.seconds) for runs in zip(*turns, strict=True))
    print(f"1M events: {one.seconds:.2f} s alone, {two.seconds:.2f} s on two, {one.seconds / two.seconds:.2f} times")
    print(f"  seconds on a core: {listed(two.work)}; bytes an event: {sum(two.sent) / 1e6:,.0f}")


def memory(folder: Path, rng: np.random.Generator) -> None:
    files = logs.save(logs.stream(10_000_000, rng), folder)
    one, four = (replay(folder, files, count) for count in (1, 4))
    share = max(four.peaks) / one.peaks[0]
    print(f"10M events: {listed(one.peaks)} MB alone; {listed(four.peaks)} MB on four, at most {share:.0%}")
    print(f"  bytes an event: {sum(four.sent) / 1e7:,.0f}; seconds: {one.seconds:.0f} and {four.seconds:.0f}")


def skew(folder: Path, rng: np.random.Generator) -> None:
    for name, log in ("power law", logs.stream(1_000_000, rng)), ("one hub", logs.hub(rng)):
        run = replay(folder, logs.save(log, folder), 4)
        sent = listed([sent / len(log) for sent in run.sent])
        print(f"{name}: MB {listed(run.peaks)}; seconds on a core {listed(run.work)}; bytes sent an event {sent}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for figure in (speed, memory, skew):
            if figure.__name__ in sys.argv[1:] or len(sys.argv) == 1:
                figure(Path(scratch), np.random.default_rng(int(os.environ.get("SEED", "2027"))))
