"""Times `wmsweep stats` beside Polars computing the same fields, on ten million rows and the same threads.

    pip install numpy scipy polars
    python analysis/benches/race_polars.py target/release/wmsweep [--threads N] [--rows N] [--shape NAME]...

Both read the same Parquet file and write CSV to a file. wmsweep is timed as a whole process, and Polars inside a warm
one, with the fastest of its two engines and of two ways to trim a mean. The answers are checked against each other.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

# Seeds, the parameters to group by, and whether the rows are in random order.
SHAPES = {
    "100 groups of 100,000 seeds": (100_000, "a,b", False),
    "10,000 groups of 1,000 seeds": (1_000, "a,b", False),
    "1,000,000 groups of 10 seeds": (10, "a,b", False),
    "10 groups, rows combined within 10 seeds": (10, "a", False),
    "10,000 groups, shuffled rows": (1_000, "a,b", True),
    "1,000,000 groups, shuffled rows": (10, "a,b", True),
}


def write_table(path: Path, rows: int, seeds: int, shuffled: bool) -> None:
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)
    row = rng.permutation(rows) if shuffled else np.arange(rows)
    cell = row % (rows // seeds)
    columns = {"seed": row // (rows // seeds), "a": (cell % 10) / 10, "b": cell // 10}
    metrics = {name: rng.lognormal(0, 0.3, rows) for name in ("y", "unused")}
    pl.DataFrame(columns | metrics).with_columns(status=pl.lit("ok")).write_parquet(path, compression="zstd")


def polars_stats(table: Path, out: Path, by: list[str], combine: bool, engine: Any, by_list: bool) -> None:
    import numpy as np
    import polars as pl
    from scipy.special import stdtrit

    y, n = pl.col("y"), pl.col("n")
    rows = pl.scan_parquet(table).filter(pl.col("status") == "ok")
    if combine:
        rows = rows.group_by(*by, "seed").agg(y.mean())
    iqm = y if by_list else y.sort().slice(pl.len() // 4, pl.len() - pl.len() // 4 * 2).mean()
    fields = {"mean": y.mean(), "sd": y.std(), "median": y.median(), "iqm": iqm, "min": y.min(), "max": y.max()}
    groups = rows.group_by(by).agg(n=pl.len().cast(pl.Int64), **fields)
    if by_list:
        groups = groups.with_columns(pl.col("iqm").list.sort().list.slice(n // 4, n - n // 4 * 2).list.mean())
    frame = groups.sort(by).collect(engine=engine)
    sizes = frame["n"].unique().to_numpy()
    half = n.replace_strict(sizes, stdtrit(sizes - 1, 0.975) / np.sqrt(sizes)) * pl.col("sd")
    mean = pl.col("mean")
    frame.with_columns(cv=pl.col("sd") / mean, ci_low=mean - half, ci_high=mean + half).write_csv(out)


def wmsweep_stats(binary: str, table: Path, out: Path, by: str) -> None:
    with out.open("wb") as file:
        command = [binary, "stats", str(table), "--metric", "y", "--by", by, "--format", "csv"]
        subprocess.run(command, stdout=file, stderr=subprocess.DEVNULL, check=True)


def seconds(run: Callable[[], None]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--shape", action="append", help="only the shapes whose names hold this")
    args = parser.parse_args()
    # Polars reads its thread count when it is imported.
    os.environ["POLARS_MAX_THREADS"] = os.environ["WMSWEEP_THREADS"] = str(args.threads)
    import numpy as np
    import polars as pl

    print(f"{args.rows:,} rows, {args.threads} threads, Polars {pl.__version__}; best of three, in seconds")
    slower = False
    with tempfile.TemporaryDirectory() as folder:
        table, ours, theirs = (Path(folder, name) for name in ("t.parquet", "ours.csv", "theirs.csv"))
        for name, (seeds, by, shuffled) in SHAPES.items():
            if args.shape and not any(part in name for part in args.shape):
                continue
            write_table(table, args.rows, seeds, shuffled)
            peer = partial(polars_stats, table, theirs, by.split(","), by == "a")
            ways = [
                partial(peer, engine, by_list) for engine in ("in-memory", "streaming") for by_list in (False, True)
            ]
            runs = [partial(wmsweep_stats, args.binary, table, ours, by), min(ways, key=seconds)]
            own, polars = np.min([[seconds(run) for run in runs] for _ in range(3)], axis=0)
            expected = pl.read_csv(theirs)
            np.testing.assert_allclose(pl.read_csv(ours).select(expected.columns), expected, rtol=1e-9)
            print(f"{name:42} wmsweep {own:.3f}  Polars {polars:.3f}  ratio {polars / own:.2f}", flush=True)
            slower |= own > polars
    return int(slower)


if __name__ == "__main__":
    sys.exit(main())
