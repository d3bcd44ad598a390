"""The rows that need Kafka. `compare.py` runs this beside a broker: live.py FOLDER SEED FILE_RATE ROW..."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

import logs
import product

BROKERS = os.environ["EDGEPRINT_TEST_BROKERS"]
ADDRESS = "127.0.0.1:19464"
os.environ |= {"EDGEPRINT_BROKERS": BROKERS, "EDGEPRINT_LISTEN": ADDRESS}


def topics(name: str, **partitions: int) -> list[str]:
    """Makes topics, and gives the options that name them."""
    admin = AdminClient({"bootstrap.servers": BROKERS})
    for made in admin.create_topics([NewTopic(f"{name}-{role}", count) for role, count in partitions.items()]).values():
        made.result()
    return [f"--{role}-topic={name}-{role}" for role in partitions]


def publish(file: Path, topic: str, *options: str) -> list[str]:
    return [str(product.BINARY), "publish", str(file), "--topic", topic, *options]


def backlog(name: str, files: tuple[Path, Path]) -> list[str]:
    options = topics(name, edges=4, labels=1, alerts=1)
    for file, role in zip(files, ("edges", "labels"), strict=True):
        subprocess.run(publish(file, f"{name}-{role}"), check=True, capture_output=True)
    return ["run", "--until-end", *options]


def reader(topic: str, partitions: int) -> Consumer:
    consumer = Consumer({"bootstrap.servers": BROKERS, "group.id": "bench", "fetch.wait.max.ms": 10})
    consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in range(partitions)])
    return consumer


def latencies(folder: Path, rng: np.random.Generator) -> np.ndarray:
    """Milliseconds from an event's sending to a committed score of it, in one partition of eight, at 20,000 a second."""
    events, options = 400_000, topics("steady", edges=4, labels=1, alerts=1, scores=8)
    edges, labels = logs.save(logs.stream(events, rng).drop(columns="timestamp"), folder)
    subprocess.run(publish(labels, "steady-labels"), check=True, capture_output=True)
    command = [str(product.BINARY), "run", *options, "--window=1d", f"--out={folder / 'steady'}"]
    service, scores = (
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL),
        reader("steady-scores", 1),
    )
    while service.poll() is None and not ask("ready"):
        scores.poll(0.1)
    scores.poll(1)
    sender = subprocess.Popen(
        publish(edges, "steady-edges", "--rate=20000"), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    received, last = [], time.time()
    while sender.poll() is None or time.time() - last < 2:
        if messages := scores.consume(10_000, 0.005):
            last = time.time()
            received.append((last, messages))
    service.send_signal(signal.SIGTERM)
    service.wait()

    sent, source = dict[str, int](), reader("steady-edges", 4)
    while len(sent) < events:
        sent |= {f"{one.partition()}:{one.offset()}": one.timestamp()[1] for one in source.consume(10_000, 0.1)}
    rows = [(at, json.loads(message.value() or "")) for at, messages in received for message in messages]
    return np.array([1000 * at - sent[row["event_id"]] for at, row in rows if row["cause"] == "event"])


def restart(folder: Path, rng: np.random.Generator) -> str:
    """Kills a service that holds 10M events, most of a million past its last checkpoint, and times its next start."""
    history, recent = (log := logs.stream(10_000_000, rng))[:8_000_000], log[8_000_000:]
    edges, labels = logs.save(history, folder, "parquet")
    replay: list[str | Path] = [
        product.BINARY,
        "replay",
        edges,
        "--labels",
        labels,
        "--checkpoint",
        "--out",
        folder / "history",
    ]
    subprocess.run(replay, check=True, capture_output=True)
    options = [*backlog("large", logs.save(recent[:-100_000], folder, "parquet"))[2:], f"--from={folder / 'history'}"]
    command: list[str | Path] = [product.BINARY, "run", *options, "--window=all", "--out", folder / "large"]

    def until(events: int) -> tuple[float, float]:
        start, service = time.perf_counter(), subprocess.Popen(command, stderr=subprocess.DEVNULL)
        while service.poll() is None and events_applied() < events:
            time.sleep(0.05)
        figures = time.perf_counter() - start, product.megabytes(service.pid)["VmHWM:"]
        service.kill()
        service.wait()
        return figures

    _, peak = until(1_890_000)
    subprocess.run(
        publish(logs.save(recent[-100_000:], folder, "parquet")[0], "large-edges"), check=True, capture_output=True
    )
    return f"scoring again after {until(1_900_001)[0]:.1f} s; {peak:,.0f} MB at most while checkpointing"


def ask(path: str) -> str:
    """The service's answer, or nothing if it has none or a bad one."""
    with suppress(OSError), urlopen(f"http://{ADDRESS}/{path}") as answer:
        return str(answer.read().decode())
    return ""


def events_applied() -> int:
    return sum(map(int, re.findall(r"^edgeprint_events_total (\d+)", ask("metrics"), re.MULTILINE)))


def main(folder: Path, rng: np.random.Generator, file_rate: float, rows: list[str]) -> None:
    if "6" in rows:
        command = backlog("strangers", logs.save(logs.strangers(rng), folder, "parquet"))
        sizes = product.run(folder, *command, "--window=1d", "--label-horizon=2d").sizes
        quarters = ", ".join(f"{max(part):.0f}" for part in np.array_split(sizes, 4))
        print(f"| 6 | 12M new accounts, window 1d, horizon 2d | MB in each quarter of the run: {quarters} | |")
    if "7" in rows:
        waits = latencies(folder, rng)
        (half, most), warm = np.percentile(waits, [50, 99]), np.percentile(waits[len(waits) // 4 :], 99)
        figure = f"half within {half:.0f} ms, 99% within {most:.0f} ms, or {warm:.0f} ms after the first 5 s of 20"
        print(f"| 7 | Kafka to Kafka at 20,000 events/s | {figure} | |")
    if "8" in rows:
        run = product.best(
            folder, *backlog("backlog", logs.save(logs.stream(1_000_000, rng), folder)), "--window=all", "--overwrite"
        )
        print(f"| 8 | A Kafka backlog of 1M events | {run} | {run.rate / file_rate:.2f} of row 1 |")
    if "13" in rows:
        print(f"| 13 | A restart after `kill -9`, with 10M events | {restart(folder, rng)} | |")


if __name__ == "__main__":
    main(Path(sys.argv[1]), np.random.default_rng(int(sys.argv[2])), float(sys.argv[3]), sys.argv[4:])
