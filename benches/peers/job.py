"""The benchmark's two jobs, in array code that NumPy, JAX and PyTorch can all run.

Positions, velocities and targets are (lanes, 2) arrays. The weather is calm, as in the jobs' grids.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Array = Any
Weights = dict[str, Array]

BATCH = 256
STEPS = 300
NOISE = 0.15
TURN = np.array([[math.cos(0.04), math.sin(0.04)], [-math.sin(0.04), math.cos(0.04)]], np.float32)


def mlp(weights: Weights, name: str, x: Array, linear: Callable[..., Array], silu: Callable[..., Array]) -> Array:
    for layer in (0, 2):
        x = silu(linear(x, weights[f"{name}.{layer}.weight"], weights[f"{name}.{layer}.bias"]))
    return linear(x, weights[f"{name}.4.weight"], weights[f"{name}.4.bias"])


def norm(vectors: Array) -> Array:
    return (vectors[:, :1] ** 2 + vectors[:, 1:] ** 2) ** 0.5


def shorten(vectors: Array, most: float) -> Array:
    return vectors * (most / norm(vectors).clip(most, None))


def fly(xp: Any, turn: Array, truth: Array, belief: Array, last_target: Array, normal: Array) -> tuple[Array, Array]:
    """The controller's action, and the truth after it."""
    wanted = 6.25 * (belief[:, 4:] - belief[:, :2]) + 4.5 * (10.0 * (belief[:, 4:] - last_target) - belief[:, 2:4])
    action = shorten(wanted, 3.0)
    velocity = shorten(0.95 * truth[:, 2:4] + 0.1 * action + NOISE * normal, 8.0)
    return action, xp.concatenate([truth[:, :2] + 0.1 * velocity, velocity, truth[:, 4:] @ turn], 1)


def record(episodes: int, steps: int, seed: int = 0) -> tuple[Array, Array]:
    """Observations and actions under full information, each (step, episode, component)."""
    rng = np.random.default_rng(seed)
    drone, target = np.exp(2j * np.pi * rng.random((2, episodes))) * [5 * rng.random(episodes), np.full(episodes, 10)]
    seen = [np.stack([drone.real, drone.imag, 0 * drone.real, 0 * drone.real, target.real, target.imag], 1)]
    actions = []
    for step in range(steps):
        last_target = seen[max(step - 1, 0)][:, 4:]
        action, truth = fly(np, TURN, seen[step], seen[step], last_target, rng.standard_normal((episodes, 2)))
        seen.append(truth)
        actions.append(action)
    return np.array(seen, np.float32), np.array(actions, np.float32)


def transitions(episodes: int = 108, steps: int = 700, seed: int = 0) -> list[Array]:
    seen, actions = record(episodes, steps, seed)
    return [seen[:-1].reshape(-1, 6), actions.reshape(-1, 2), seen[1:].reshape(-1, 6)]


class Links(NamedTuple):
    """Each lane's settings, as columns."""

    enter: Array
    stay: Array
    period: Array
    bins: Array
    low: Array
    span: Array


class Lanes(NamedTuple):
    truth: Array
    belief: Array
    last_target: Array
    bad: Array
    age: Array
    alive: Array
    # Steps, distance, error and age.
    totals: Array


def lay_out(episodes: int) -> tuple[Links, Lanes]:
    """The 72 cells of loop.toml after their warm-up."""
    cells = np.array(list(itertools.product([0.1, 0.3, 0.5], [0, 2.5, 4], [6, 8], [1, 2, 4, 8])), np.float32)
    per, burst, bits, period = np.repeat(cells, episodes, 0).T[:, :, None]
    leave = np.where(burst == 0, 1 - per, 1 / burst.clip(1))
    seen, _ = record(episodes, 400)
    span = np.ptp(seen, (0, 1)) * np.ones_like(per)
    links = Links(per * leave / (1 - per), 1 - leave, period, 2**bits, seen.min((0, 1)) - 0.05 * span, 1.1 * span)
    before, now = np.tile(seen[-2:], (1, len(cells), 1))
    bad = np.random.default_rng(1).random(per.shape) < per
    return links, Lanes(now, now, before[:, 4:], bad, 0 * per, per > 0, np.zeros((len(per), 4), np.float32))


def step(
    xp: Any, turn: Array, links: Links, lanes: Lanes, t: Array, draws: tuple[Array, Array], guess: Callable[..., Array]
) -> Lanes:
    """Step t. `draws` are normal and uniform, and `guess(belief, action, needed)` runs the model."""
    action, truth = fly(xp, turn, lanes.truth, lanes.belief, lanes.last_target, draws[0])
    sends = t % links.period == 0
    bad = xp.where(sends, draws[1] < xp.where(lanes.bad, links.stay, links.enter), lanes.bad)
    arrives = sends & ~bad
    level = xp.minimum(xp.floor((truth - links.low) / links.span * links.bins).clip(0, None), links.bins - 1)
    packet = links.low + (level + 0.5) / links.bins * links.span
    belief = xp.where(arrives, packet, guess(lanes.belief, action, lanes.alive & ~arrives))
    age, distance = xp.where(arrives, 0.0, lanes.age + 1), norm(truth[:, :2] - truth[:, 4:])
    scores = xp.concatenate([xp.ones_like(age), distance, ((belief - truth) ** 2).mean(1)[:, None], age], 1)
    totals = lanes.totals + xp.where(lanes.alive, scores, 0.0)
    return Lanes(truth, belief, lanes.belief[:, 4:], bad, age, lanes.alive & (distance <= 25), totals)
