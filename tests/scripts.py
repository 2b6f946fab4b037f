"""The input of simple scripts that pose as a person."""

import numpy as np

TEXT = "the quick brown fox jumps over the lazy dog and then it goes home for a nap"


def typed_evenly(rng, count=75):
    """When each key goes down, and when it comes up."""
    holds, waits = rng.uniform(0.04, 0.12, count), rng.uniform(0.05, 0.25, count)
    up = np.cumsum(holds + waits)
    return up - holds, up


def moved_along_curves(rng, strokes=10):
    """The times and places of Bézier curves with a pixel of noise."""
    times, places = [], []
    ends = rng.uniform(150, 550, (strokes + 1, 2)) @ [1, 1j] + np.resize([0, 500], strokes + 1)
    for number in range(strokes):
        start, end, count = ends[number], ends[number + 1], rng.integers(20, 40)
        first, second = start + (end - start) * np.array([0.3, 0.7]) + rng.uniform(-100, 100, (2, 2)) @ [1, 1j]
        t = np.linspace(0, 1, count)
        curve = (1 - t) ** 3 * start + 3 * (1 - t) ** 2 * t * first + 3 * (1 - t) * t**2 * second + t**3 * end
        places.append((curve + rng.uniform(-1, 1, (count, 2)) @ [1, 1j]).round())
        times.append(1.5 * number + np.arange(count) / 60)
    return np.concatenate(times), np.concatenate(places)
