"""The jobs in PyTorch, with fused Adam, and with the model run only on the lanes that need it."""

import time

import torch
from torch.nn import functional

from . import job
from .job import Array, Weights

torch.set_num_threads(1)
torch.set_flush_denormal(True)


def network(weights: Weights, name: str, x: Array) -> Array:
    return job.mlp(weights, name, x, functional.linear, lambda x: functional.silu(x, not x.requires_grad))


def moved(weights: Weights, obs: Array, action: Array) -> Array:
    return network(weights, "transition", torch.cat([network(weights, "encoder", obs), action], 1))


def loss(weights: Weights, obs: Array, action: Array, after: Array) -> Array:
    with torch.no_grad():
        goal = network(weights, "encoder", after)
    latent = moved(weights, obs, action)
    return functional.mse_loss(network(weights, "decoder", latent), after) + functional.mse_loss(latent, goal)


def update(weights: Weights, adam: torch.optim.Optimizer, batch: list[Array]) -> None:
    adam.zero_grad()
    loss(weights, *batch).backward()
    torch.nn.utils.clip_grad_norm_(weights.values(), 5, foreach=True)
    adam.step()


def train(start: Weights) -> float:
    """Updates a second."""
    weights = {name: torch.tensor(values, requires_grad=True) for name, values in start.items()}
    adam = torch.optim.Adam(weights.values(), 1e-3, fused=True)
    data = [torch.from_numpy(part) for part in job.transitions()]
    batches, times = torch.randperm(len(data[0])).split(job.BATCH)[:-1], []
    for rows in batches[:20] + batches + batches:
        update(weights, adam, [part[rows] for part in data])
        times.append(time.perf_counter())
    return 2 * len(batches) / (times[-1] - times[19])


def loop(start: Weights, width: int) -> float:
    """Steps a second, with at most `width` rows in a call to the model."""
    weights = {name: torch.from_numpy(values) for name, values in start.items()}

    def guess(belief: Array, action: Array, needed: Array) -> Array:
        guessed = belief.clone()
        for rows in needed[:, 0].nonzero()[:, 0].split(width):
            guessed[rows] = network(weights, "decoder", moved(weights, belief[rows], action[rows]))
        return guessed

    settings, states = job.lay_out(64)
    links, lanes = job.Links(*map(torch.tensor, settings)), job.Lanes(*map(torch.tensor, states))
    turn, count = torch.from_numpy(job.TURN), len(lanes.age)
    with torch.inference_mode():
        guess(lanes.belief, lanes.last_target, lanes.alive)
        started = time.perf_counter()
        for t in range(1, job.STEPS + 1):
            lanes = job.step(torch, turn, links, lanes, t, (torch.randn(count, 2), torch.rand(count, 1)), guess)
        return float(lanes.totals[:, 0].sum()) / (time.perf_counter() - started)
