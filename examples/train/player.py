"""Plays the network that `train.py` saved."""

import random
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import sandlot

with np.load(Path(__file__).with_name("weights.npz")) as saved:
    _arrays = list(saved.values())
LAYERS = list(zip(_arrays[::2], _arrays[1::2], strict=True))


@sandlot.array_policy
def decide(observation: NDArray[np.float32], mask: NDArray[np.int8], dice: random.Random) -> int:
    values = observation
    for weights, biases in LAYERS[:-1]:
        values = np.maximum(weights @ values + biases, 0)
    weights, biases = LAYERS[-1]
    legal = np.flatnonzero(mask)
    logits = (weights @ values + biases)[legal]
    # It draws, as it did in training. A pitcher who always throws his best pitch is soon found out.
    return int(dice.choices(legal.tolist(), np.exp(logits - logits.max()).tolist())[0])


if __name__ == "__main__":
    sandlot.play(decide)
