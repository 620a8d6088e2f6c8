"""Trains small models of the drone in PyTorch, and writes the figures that wmsweep's trainer is tested against.

    pip install torch numpy
    python benches/reference_models.py > tests/e2e/studies/trainer.json

Nothing is taken from wmsweep: the episodes, initial weights and shuffles are NumPy's and PyTorch's own.
"""

import json
import math

import torch
from peers import job, with_torch
from peers.job import Weights

SEEDS = 48
HIDDEN = 32
LATENT = 8
EPISODES = 40
STEPS = 300
EPOCHS = 40
LR = 0.01
# wmsweep's defaults: the share of the episodes that validate, and the warm-up of a held-out one.
VAL_FRACTION = 0.1
WARMUP = 400


def initial_weights() -> Weights:
    weights: Weights = {}
    sizes = {"encoder": (6, LATENT), "transition": (LATENT + 2, LATENT), "decoder": (LATENT, 6)}
    for name, (inputs, outputs) in sizes.items():
        for index, size in {0: (inputs, HIDDEN), 2: (HIDDEN, HIDDEN), 4: (HIDDEN, outputs)}.items():
            weights |= dict(torch.nn.Linear(*size).named_parameters(f"{name}.{index}"))
    return weights


def train(seed: int) -> Weights:
    torch.manual_seed(seed)
    weights = initial_weights()
    data = [torch.from_numpy(part) for part in job.transitions(round(EPISODES * (1 - VAL_FRACTION)), STEPS, seed)]
    adam = torch.optim.Adam(weights.values(), LR, fused=True)
    cosine = torch.optim.lr_scheduler.CosineAnnealingLR(adam, EPOCHS * math.ceil(len(data[0]) / job.BATCH))
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(data[0])).split(job.BATCH):
            with_torch.update(weights, adam, [part[rows] for part in data])
            cosine.step()
    return weights


@torch.no_grad()
def measure(weights: Weights, seed: int) -> dict[str, float]:
    """wmsweep's columns of these names, on fresh episodes."""
    validation = job.transitions(round(EPISODES * VAL_FRACTION), STEPS, SEEDS + seed)
    seen, actions = (torch.from_numpy(part[WARMUP:]) for part in job.record(40, WARMUP + 300, 2 * SEEDS + seed))
    latent = with_torch.moved(weights, seen[:-1].flatten(0, 1), actions.flatten(0, 1))
    error = with_torch.network(weights, "decoder", latent) - seen[1:].flatten(0, 1)
    return {
        "val_loss": float(with_torch.loss(weights, *map(torch.from_numpy, validation))),
        "first_nmse": float(error.square().mean() / seen.var()),
    }


def main() -> None:
    rows = [measure(train(seed), seed) for seed in range(SEEDS)]
    logs = {name: torch.tensor([row[name] for row in rows]).log() for name in rows[0]}
    reference = {
        "source": f"PyTorch {torch.__version__}, by benches/reference_models.py",
        "seeds": SEEDS,
        "grid": {
            "hidden": HIDDEN,
            "latent": LATENT,
            "train_episodes": EPISODES,
            "episode_steps": STEPS,
            "epochs": EPOCHS,
            "lr": LR,
        },
        "logs": {name: {"mean": float(log.mean()), "sd": float(log.std())} for name, log in logs.items()},
    }
    print(json.dumps(reference, indent=2))


if __name__ == "__main__":
    main()
