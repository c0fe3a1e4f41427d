"""Records one run of a Keras 3 model, on the TensorFlow or the JAX backend.

    python profile_keras.py logs/baseline

Copy this file, and put your own model and batch in `build_model` and `make_batch`.
"""

import argparse

import keras
import numpy as np

WARMUP_STEPS = 3


def build_model() -> keras.Model:
    model = keras.Sequential(
        [
            keras.Input((256,)),
            keras.layers.Dense(512, activation="relu", name="expand"),
            keras.layers.Dense(256, activation="relu", name="reduce"),
            keras.layers.Dense(10, name="head"),
        ],
        name="classifier",
    )
    # Only a program that XLA compiled has the flops, bytes and memory plan that `diff --measure work` compares.
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True), jit_compile=True)
    return model


def make_batch() -> tuple[np.ndarray, np.ndarray]:
    """Random numbers of the real shapes will do, and they keep the input pipeline's noise out of the comparison."""
    chance = np.random.default_rng(0)
    return chance.normal(size=(256, 256)).astype("float32"), chance.integers(10, size=256, dtype="int32")


def record(model: keras.Model, batch: tuple[np.ndarray, np.ndarray], directory: str, steps: int) -> None:
    """Traces training steps. `train_on_batch` returns the loss, so each step waits for the device."""
    for _ in range(WARMUP_STEPS):  # the first one compiles
        model.train_on_batch(*batch)

    if keras.backend.backend() == "jax":
        import jax

        with jax.profiler.trace(directory):
            for step in range(steps):
                with jax.profiler.StepTraceAnnotation("train", step_num=step):
                    model.train_on_batch(*batch)
    else:
        import tensorflow as tf

        with tf.profiler.experimental.Profile(directory):
            for step in range(steps):
                with tf.profiler.experimental.Trace("train", step_num=step, _r=1):
                    model.train_on_batch(*batch)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Record one run of a Keras model.")
    parser.add_argument("directory", help="where the profile goes; its last part names the run")
    parser.add_argument("--steps", type=int, default=20, help="how many steps to trace")
    arguments = parser.parse_args()
    record(build_model(), make_batch(), arguments.directory, arguments.steps)
