"""Races `wmsweep run` against tuned JAX and PyTorch on one core, in alternating rounds.

    pip install jax torch numpy pyarrow safetensors
    python benches/race.py target/release/wmsweep

wmsweep is timed as a whole process, from the grid file to the Parquet table. The peers are timed on their inner loops
alone, after compilation, and each at the best of several batch sizes. JAX runs with and without 512-bit vectors.
"""

import argparse
import multiprocessing
import os
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pyarrow.parquet
from peers.job import Weights
from safetensors.numpy import load_file

UPDATES = 20 * 296
XLA_FLAGS = ["", "--xla_cpu_prefer_vector_width=512"]


def run(wmsweep: str, job: str, out: Path, *flags: str) -> float:
    """The seconds that a job takes."""
    grid = Path(__file__).with_name(f"{job}.toml")
    started = time.perf_counter()
    subprocess.run([wmsweep, "run", grid, "--out", out, "--threads", "1", *flags], check=True, capture_output=True)
    return time.perf_counter() - started


def jax_rates(flags: str, weights: Weights) -> tuple[float, float]:
    """Updates and steps a second. JAX reads its flags once, so each call needs a process of its own."""
    os.environ["XLA_FLAGS"] = flags
    from peers import with_jax

    return with_jax.train(weights), max(with_jax.loop(weights, width) for width in (128, 512))


def best_jax_rates(weights: Weights) -> tuple[float, float]:
    """Each job's rate under the better of the flags."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        updates, steps = zip(*(pool.submit(jax_rates, flags, weights).result() for flags in XLA_FLAGS), strict=True)
    return max(updates), max(steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("wmsweep")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--backend", default="cpu")
    options = parser.parse_args()
    # The peers size their thread pools when they are imported.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    from peers import with_torch

    rounds: dict[str, list[tuple[float, float, float]]] = defaultdict(list)
    backend = f"--backend={options.backend}"
    precisions = ["f32", "int16"] if options.backend == "cpu" else ["f32"]
    for _ in range(options.rounds):
        with tempfile.TemporaryDirectory() as folder:
            ours = UPDATES / run(options.wmsweep, "train", Path(folder, "train"), backend)
            model = next(Path(folder).glob("train/models/*.safetensors"))
            weights = load_file(model)
            jax_updates, jax_steps = best_jax_rates(weights)
            rounds["train"].append((ours, jax_updates, with_torch.train(weights)))

            peers = jax_steps, max(with_torch.loop(weights, width) for width in (1024, 4096))
            for name in precisions:
                out = Path(folder, f"loop-{name}")
                seconds = run(
                    options.wmsweep, "loop", out, backend, f"--set=precision={name}", f"--set=weights={model}"
                )
                steps = sum(pyarrow.parquet.read_table(out / "results.parquet")["measured_steps"].to_pylist())
                rounds[f"loop, {name}"].append((steps / seconds, *peers))
    print(f"{'a second':14}{'wmsweep':>12}{'JAX':>12}{'PyTorch':>12}  against the faster peer")
    for job, rates in rounds.items():
        medians = "".join(f"{statistics.median(column):12,.0f}" for column in zip(*rates, strict=True))
        print(f"{job:14}{medians}  {statistics.median(ours / max(peers) for ours, *peers in rates):.2f}x")


if __name__ == "__main__":
    main()
