"""Times a whole replay of one CSV log in every format: formats.py LOG LABELS

The log has the columns src, dst, timestamp (in seconds) and amount. Needs pandas, pyarrow and a release build.
"""

import resource
import sys
import tempfile
from pathlib import Path

import pandas as pd
import pyarrow as pa

import product

ROUNDS = 3


def write(log: Path, folder: Path) -> dict[str, list[object]]:
    """Writes each form, and gives the arguments that replay it."""
    table = pd.read_csv(log)
    dated = table.assign(timestamp=pd.to_datetime(table.timestamp, unit="s"))
    table.to_csv(folder / "spaces.txt", sep=" ", header=False, index=False)
    table.to_csv(folder / "log.csv.gz", index=False)
    with pa.output_stream(folder / "log.csv.zst", compression="zstd") as stream:
        stream.write(log.read_bytes())
    dated.to_csv(folder / "rfc3339.csv", index=False, date_format="%Y-%m-%dT%H:%M:%SZ")
    dated.to_csv(folder / "german.csv", sep=";", decimal=",", index=False, date_format="%d.%m.%Y %H:%M:%S")
    table.to_json(folder / "log.jsonl", orient="records", lines=True)
    ends = {end: [{"id": node} for node in table[end]] for end in ("src", "dst")}
    table.assign(**ends).to_json(folder / "nested.jsonl", orient="records", lines=True)
    dated.to_parquet(folder / "log.parquet")
    dated.astype({"src": str, "dst": str}).to_parquet(folder / "int96.parquet", use_deprecated_int96_timestamps=True)
    dated.assign(part=100 + table.index * 100 // len(table)).to_parquet(folder / "parts", partition_cols=["part"])
    return {
        "plain CSV": [log],
        "spaces, no header": [folder / "spaces.txt"],
        "gzip": [folder / "log.csv.gz"],
        "zstd": [folder / "log.csv.zst"],
        "RFC 3339 times": [folder / "rfc3339.csv"],
        "semicolons, decimal commas, day-first dates": [folder / "german.csv", "--time-format", "%d.%m.%Y %H:%M:%S"],
        "JSON Lines": [folder / "log.jsonl"],
        "nested JSON": [folder / "nested.jsonl", "--columns", "src=src.id,dst=dst.id"],
        "Parquet": [folder / "log.parquet"],
        "Parquet, text ids and INT96": [folder / "int96.parquet"],
        "Parquet, 100 partitions": [folder / "parts"],
        "plain CSV, sorted through disk": [log, "--sort-memory", "8MB"],
    }


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main(log: Path, labels: Path, folder: Path) -> None:
    forms = write(log, folder)
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in forms}
    # The forms take turns, so that a busy spell falls on all of them.
    for _ in range(ROUNDS):
        for name, arguments in forms.items():
            before = processor_seconds()
            run = product.run(folder, "replay", *arguments, "--labels", labels)
            times[name].append((run.seconds, processor_seconds() - before))
    best = {name: [min(kind) for kind in zip(*runs, strict=True)] for name, runs in times.items()}
    plain_wall, plain_processor = best["plain CSV"]
    print("| Form | Seconds | Speed | Processor seconds | Speed by those |\n|---|---|---|---|---|")
    for name, (wall, processor) in best.items():
        print(f"| {name} | {wall:.2f} | {plain_wall / wall:.0%} | {processor:.2f} | {plain_processor / processor:.0%} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(sys.argv[2]), Path(scratch))
