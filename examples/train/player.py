"""Plays the network that `train.py` saved."""

import random
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import sandlot

with np.load(Path(__file__).with_name("weights.npz")) as saved:
    _arrays = list(saved.values())
LAYERS = list(zip(_arrays[::2], _arrays[1::2], strict=True))


def choose(
    observations: NDArray[np.float32], masks: NDArray[np.int8], dice: list[random.Random]
) -> NDArray[np.intp]:
    """One forward pass for a row of each game."""
    values = observations
    for weights, biases in LAYERS[:-1]:
        values = np.maximum(values @ weights.T + biases, 0)
    weights, biases = LAYERS[-1]
    logits = np.where(masks, values @ weights.T + biases, -np.inf)
    sums = np.exp(logits - logits.max(axis=1, keepdims=True)).cumsum(axis=1, dtype=np.float64)
    # It draws, as it did in training. A pitcher who always throws his best pitch is soon found out.
    draws = np.array([own.random() for own in dice]) * sums[:, -1]
    actions: NDArray[np.intp] = (sums <= draws[:, None]).sum(axis=1)
    return actions


@sandlot.array_policy
def decide(observation: NDArray[np.float32], mask: NDArray[np.int8], dice: random.Random) -> int:
    return int(choose(observation[None], mask[None], [dice])[0])


# In a batch of episodes, this is given the asks of up to 256 games at once.
decide_batch = sandlot.array_batch_policy(choose)

if __name__ == "__main__":
    sandlot.play(decide)
