"""Scores words in a batch. It has two flaws on purpose, which docs/tutorial.md finds and fixes."""

import sys
from array import array

WIDTH = 65_536


def load_weights() -> "array[float]":
    try:
        return array("f", [0.5]) * WIDTH
    except Exception:  # noqa: BLE001
        sys.exit("error: the model file is damaged")


def forward(weights: "array[float]", batch: list[str]) -> list[float]:
    activations = weights * len(batch)
    return [activations[row * WIDTH] * len(word) for row, word in enumerate(batch)]


def score(weights: "array[float]", batch: list[str]) -> list[float]:
    try:
        return forward(weights, batch)
    except MemoryError:
        if len(batch) == 1:
            raise
        half = len(batch) // 2
        return score(weights, batch[:half])


print(score(load_weights(), ["four", "words", "to", "score"]))
