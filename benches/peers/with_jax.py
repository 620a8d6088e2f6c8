"""The jobs in JAX, each one compiled scan. Compilation is not timed."""

import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from . import job
from .job import Array, Weights

jax.config.update("jax_default_matmul_precision", "highest")


def network(weights: Weights, name: str, *inputs: Array) -> Array:
    return job.mlp(weights, name, jnp.concatenate(inputs, 1), lambda x, w, b: x @ w.T + b, jax.nn.silu)


def loss(weights: Weights, obs: Array, action: Array, after: Array) -> Array:
    moved = network(weights, "transition", network(weights, "encoder", obs), action)
    goal = jax.lax.stop_gradient(network(weights, "encoder", after))
    return jnp.square(network(weights, "decoder", moved) - after).mean() + jnp.square(moved - goal).mean()


def update(state: Any, batch: list[Array]) -> tuple[Any, Array]:
    count, weights, first, second = state
    value, gradient = jax.value_and_grad(loss)(weights, *batch)
    clip = jnp.minimum(1, 5 / (jnp.sqrt(sum(jnp.square(g).sum() for g in gradient.values())) + 1e-6))
    first = {name: 0.9 * first[name] + 0.1 * clip * g for name, g in gradient.items()}
    second = {name: 0.999 * second[name] + 0.001 * jnp.square(clip * g) for name, g in gradient.items()}
    rate, debias = 1e-3 / (1 - 0.9**count), (1 - 0.999**count) ** -0.5
    weights = {name: w - rate * first[name] / (jnp.sqrt(second[name]) * debias + 1e-8) for name, w in weights.items()}
    return (count + 1, weights, first, second), value


def train(weights: Weights) -> float:
    """Updates a second."""
    data = [jnp.asarray(part) for part in job.transitions()]
    epoch = jax.jit(lambda state, order: jax.lax.scan(update, state, [part[order] for part in data])[0])
    batches, rng = len(data[0]) // job.BATCH, np.random.default_rng(0)
    orders = [rng.permutation(batches * job.BATCH).reshape(batches, -1) for _ in range(5)]
    zeros = jax.tree.map(np.zeros_like, weights)
    state = jax.block_until_ready(epoch((np.float32(1), weights, zeros, zeros), orders.pop()))
    started = time.perf_counter()
    for order in orders:
        state = epoch(state, order)
    jax.block_until_ready(state)
    return len(orders) * batches / (time.perf_counter() - started)


def loop(weights: Weights, width: int) -> float:
    """Steps a second, flying `width` lanes at a time."""

    def guess(belief: Array, action: Array, _: Array) -> Array:
        return network(weights, "decoder", network(weights, "transition", network(weights, "encoder", belief), action))

    @jax.jit
    def flown(links: job.Links, lanes: job.Lanes, key: Array) -> Array:
        wind, channel = jax.random.split(key)
        draws = jax.random.normal(wind, (job.STEPS, width, 2)), jax.random.uniform(channel, (job.STEPS, width, 1))

        def step(lanes: job.Lanes, inputs: Any) -> tuple[job.Lanes, None]:
            return job.step(jnp, job.TURN, links, lanes, inputs[0], inputs[1], guess), None

        return jax.lax.scan(step, lanes, (jnp.arange(1, job.STEPS + 1), draws))[0].totals.sum(0)

    whole = jax.tree.map(lambda part: jnp.asarray(part).reshape(-1, width, part.shape[1]), job.lay_out(64))
    batches = [(*jax.tree.map(lambda part, i=i: part[i], whole), jax.random.key(i)) for i in range(72 * 64 // width)]
    flown(*batches[0]).block_until_ready()
    started = time.perf_counter()
    steps = sum(float(flown(*batch)[0]) for batch in batches)
    return steps / (time.perf_counter() - started)
