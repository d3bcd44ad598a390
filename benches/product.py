"""Running Edgeprint as a user does, from start to exit."""

import json
import os
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent
BINARY = ROOT / "target/release/edgeprint"


@dataclass
class Run:
    seconds: float
    events: int
    rows: int
    # Resident megabytes: the most, and a reading every tenth of a second.
    peak: float
    sizes: list[float]

    @property
    def rate(self) -> float:
        return self.events / self.seconds

    def __str__(self) -> str:
        return f"{self.rate:,.0f} events/s, {self.rows / self.events:.2f} rows an event, {self.peak:,.0f} MB"


def megabytes(pid: int) -> dict[str, float]:
    lines = (line.split() for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return {words[0]: int(words[1]) * 1024 / 1e6 for words in lines if words[0] in ("VmRSS:", "VmHWM:")}


def run(folder: Path, *arguments: object, cores: set[int] | None = None, is_detected: bool = True) -> Run:
    """Runs a command that scores, and checks that the detector made its scores if it should have."""
    out = folder / "out"
    shutil.rmtree(out, ignore_errors=True)
    command = [str(word) for word in (BINARY, *arguments, "--out", out)]
    start, peak, sizes = time.perf_counter(), 0.0, list[float]()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    if cores:
        os.sched_setaffinity(process.pid, cores)
    while process.poll() is None:
        if (time.perf_counter() - start) * 10 >= len(sizes) and (memory := megabytes(process.pid)):
            peak = memory["VmHWM:"]
            sizes.append(memory["VmRSS:"])
        time.sleep(0.002)
    seconds = time.perf_counter() - start
    if process.returncode != 0:
        raise RuntimeError(process.communicate()[1].decode())
    summary = json.loads((out / "run.json").read_text())["summary"]
    if is_detected and summary["detector_rows"] < 0.99 * summary["rows"]:
        raise RuntimeError(f"the detector did not make the scores: {summary}")
    return Run(seconds, summary["events"], summary["rows"], peak, sizes)


def best(folder: Path, *arguments: object, cores: set[int] | None = None, rounds: int = 3) -> Run:
    return min((run(folder, *arguments, cores=cores) for _ in range(rounds)), key=lambda one: one.seconds)
