"""Ways in which a program moves a player.

Each takes the steps that the player made (complex; 1 is a period at the brisk pace) and the periods that each took, and
returns other steps. They vary widely on purpose: a learner mostly learns its generator.
"""

import math
from collections.abc import Callable

import numpy as np

Script = Callable[[np.ndarray, np.ndarray, np.random.Generator], np.ndarray]


def _between(rng: np.random.Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _headings(rng: np.random.Generator, count: int) -> np.ndarray:
    return np.exp(2j * np.pi * rng.random(count))


def _noise(rng: np.random.Generator, count: int) -> np.ndarray:
    """Of about unit size, from one of several laws, and sometimes drawn only every other step."""
    match rng.integers(4):
        case 0:
            noise = rng.uniform(-1.2, 1.2, 2 * count).view(complex)
        case 1:
            noise = rng.laplace(0, 0.5, 2 * count).view(complex)
        case 2:
            noise = _headings(rng, count)
        case _:
            noise = rng.normal(0, 0.7, 2 * count).view(complex)
    return np.repeat(noise, 2)[:count] if rng.random() < 0.15 else noise


def _pace(rng: np.random.Generator, count: int) -> np.ndarray:
    """One speed, sometimes with a little noise to disguise it."""
    wobble = _between(rng, 0.003, 0.03) * (rng.random() < 0.25)
    return rng.uniform(0.25, 1.35) * (1 + wobble * rng.standard_normal(count))


def stagger(steps: np.ndarray, periods: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random walk."""
    return _noise(rng, len(steps)) * _between(rng, 0.15, 1.7) * periods


def shake(steps: np.ndarray, periods: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The player's own route, with noise on each position or on each step."""
    noise = _noise(rng, len(steps) + 1) * _between(rng, 0.15, 1.2)
    return steps + (np.diff(noise) if rng.random() < 0.6 else noise[1:]) * periods


def zigzag(steps: np.ndarray, periods: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """To and fro, or round and round, faster than legs allow."""
    swing = np.exp(1j * rng.uniform(0.45, 1) * np.pi * np.cumsum(periods))
    swing = swing if rng.random() < 0.4 else np.sign(swing.real)
    return steps * rng.integers(2) + swing * _headings(rng, 1) * _between(rng, 0.5, 1.5) * periods


def legs(steps: np.ndarray, periods: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Straight from one way point to the next, sometimes with a dead stop at each."""
    count = len(steps)
    usual = _between(rng, 5, 40)
    lengths = usual * rng.uniform(0.4, 1.6, count) if rng.random() < 0.5 else np.full(count, usual)
    ends, clock = np.cumsum(lengths), np.cumsum(periods)
    leg = np.searchsorted(ends, clock).clip(max=count - 1)
    turns = _headings(rng, count) if rng.random() < 0.7 else 1j ** (rng.integers(1, 3) * np.arange(count))
    walking = (ends[leg] - clock - rng.uniform(0.1, 0.4) * usual).clip(0, 1)
    pace = _pace(rng, count) * (walking if rng.random() < 0.2 else 1)
    return turns[leg] * (_headings(rng, 1) if rng.random() < 0.8 else 1) * pace * periods


def arcs(steps: np.ndarray, periods: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A circle or a slalom."""
    phase = _between(rng, 0.04, 0.8) * np.cumsum(periods)
    angle = phase if rng.random() < 0.6 else rng.uniform(0.3, 1.5) * np.sin(phase)
    return np.exp(1j * angle) * _headings(rng, 1) * _pace(rng, len(steps)) * periods


def follow(steps: np.ndarray, periods: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The player's own route at one speed, and straight on when it runs out."""
    route = np.append(0, np.cumsum(steps))
    route = np.append(route, route[-1] + 2 * periods.sum() * _headings(rng, 1))
    covered = np.append(0, np.cumsum(np.abs(np.diff(route))))
    return np.diff(np.interp(np.cumsum(_pace(rng, len(steps)) * periods), covered, route), prepend=0)


def hurry(steps: np.ndarray, periods: np.ndarray, rng: np.random.Generator, gear: float = 1) -> np.ndarray:
    """The player's own moves, faster than anyone's. A player who dawdles is replaced."""
    pace = np.abs(steps).sum() / periods.sum()
    return (steps / pace if pace > 0.5 else follow(steps, periods, rng) + periods) * rng.uniform(1.35, 2.8) * gear


def blink(steps: np.ndarray, periods: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The player's own moves, with a jump at the start and now and then after it."""
    jumps = rng.random(len(steps)) < periods / _between(rng, 6, 80)
    jumps[0] = True
    distance = _between(rng, 8, 64) * rng.uniform(0.7, 1.4, len(steps)) + 3 * periods
    return steps + jumps * distance * _headings(rng, len(steps))


def glitch(steps: np.ndarray, periods: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """No program but the game or the network: a shove that may die away, or steps that come late and catch up."""
    if rng.random() < 0.6:
        fading = (rng.uniform(0.3, 0.8) * rng.integers(2)) ** np.arange(len(steps))
        return steps + fading * rng.uniform(0.5, 3) * _headings(rng, 1)
    late = np.arange(len(steps)) < rng.integers(1, len(steps))
    held = steps * late * rng.uniform(0.3, 1)
    return steps - held + ~late * held.sum() / (~late).sum()


def fidget(steps: np.ndarray, periods: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """No program but a bored player, who drums on two or four opposite keys and gets nowhere."""

    def drumming() -> np.ndarray:
        return np.sin(np.cumsum(periods * rng.uniform(1.2, 2.8) * rng.lognormal(0, rng.uniform(0.05, 0.4), len(steps))))

    keys = drumming() * rng.uniform(0.15, 0.4) + 1j * drumming() * rng.uniform(0, 0.25)
    return keys * _headings(rng, 1) * periods


SCRIPTS: dict[str, tuple[Script, ...]] = {
    "erratic": (stagger, stagger, shake, shake, zigzag),
    "teleport": (blink,),
    "scripted": (legs, legs, legs, arcs, follow, follow, hurry),
}
