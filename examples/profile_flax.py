"""Records one run of a Flax model.

    python profile_flax.py logs/baseline

Copy this file, and put your own model, loss and batch in `Classifier`, `loss_of` and `make_batch`.
"""

import argparse

import flax.linen as nn
import jax
import numpy as np
import optax

WARMUP_STEPS = 3


class Classifier(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        x = nn.relu(nn.Dense(512, name="expand")(x))
        x = nn.relu(nn.Dense(256, name="reduce")(x))
        return nn.Dense(10, name="head")(x)


def loss_of(logits: jax.Array, labels: jax.Array) -> jax.Array:
    return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()


def make_batch() -> tuple[np.ndarray, np.ndarray]:
    """Random numbers of the real shapes will do, and they keep the input pipeline's noise out of the comparison."""
    chance = np.random.default_rng(0)
    return chance.normal(size=(256, 256)).astype("float32"), chance.integers(10, size=256, dtype="int32")


def record(model: nn.Module, batch: tuple[np.ndarray, np.ndarray], directory: str, steps: int) -> None:
    """Traces training steps, and waits for the device in each."""
    optimizer = optax.adam(1e-3)

    @jax.jit
    def initial_state(inputs: jax.Array) -> tuple:
        parameters = model.init(jax.random.key(0), inputs)
        return parameters, optimizer.init(parameters)

    @jax.jit
    def train_step(state: tuple, inputs: jax.Array, labels: jax.Array) -> tuple:
        parameters, optimizer_state = state
        gradients = jax.grad(lambda parameters: loss_of(model.apply(parameters, inputs), labels))(parameters)
        with jax.named_scope("optimizer"):  # Flax names its modules' ops, and nothing names these
            updates, optimizer_state = optimizer.update(gradients, optimizer_state, parameters)
            return optax.apply_updates(parameters, updates), optimizer_state

    inputs, labels = jax.device_put(batch)
    state = initial_state(inputs)
    for _ in range(WARMUP_STEPS):  # the first one compiles
        state = jax.block_until_ready(train_step(state, inputs, labels))

    with jax.profiler.trace(directory):
        for step in range(steps):
            with jax.profiler.StepTraceAnnotation("train", step_num=step):
                state = jax.block_until_ready(train_step(state, inputs, labels))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Record one run of a Flax model.")
    parser.add_argument("directory", help="where the profile goes; its last part names the run")
    parser.add_argument("--steps", type=int, default=20, help="how many steps to trace")
    arguments = parser.parse_args()
    record(Classifier(), make_batch(), arguments.directory, arguments.steps)
