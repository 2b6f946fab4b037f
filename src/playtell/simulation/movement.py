"""An arena logged eight times a second: people with their own gait and aim, bots on rails, and four kinds of cheat."""

import math

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.simulation.cast import ANOMALY_KINDS, traits
from playtell.simulation.shooting import INTERVAL, shot_rows

ROWS = 1_600
RUN = 250.0
ARENA = 2_000.0
SPAWNS = np.array([-1500 - 1500j, 1500 + 1400j, -1400 + 1500j, 1500 - 1300j])

_MAPS = ["harbour", "quarry", "citadel"]
_MEAN_LIFE = 500
_CHEAT_ROWS = 48
_JUMP_ARC = np.array([0.0, 28, 47, 55, 47, 28])

# A person's traits, each from 0 to 1.
_FIDGET, _STRAFE, _IDLE, _SNEAK, _AIM, _FLICK, _CALM, _HOP, _GAZE, _NOD, _LEFT, _LOAD = range(12)
_TRAITS = 12
# Each step's dice.
_REKEY, _KEY, _GEAR, _GLANCE, _SIDE, _SIZE, _LEAP, _TILT = range(8)
_DICE = 8


def generate(plays: pl.DataFrame, rows: int, everyone: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    size = max(round(rows / plays.height), 2)
    shape = plays.height, size
    born = rng.random(shape) < 1 / _MEAN_LIFE
    program = plays["program"].to_numpy()
    born[program >= 0] = False
    born[:, 0] = True
    homes = SPAWNS[rng.integers(len(SPAWNS), size=shape, dtype=np.int8)]
    habits = traits(plays["person"], _TRAITS, salt=5)
    position, (height, yaw, pitch) = np.empty(shape, complex), np.empty((3, *shape))
    _people(habits, born, homes, rng.random((*shape, _DICE), np.float32), _JUMP_ARC, position, height, yaw, pitch)
    for play in np.flatnonzero(program >= 0):
        position[play], yaw[play] = _patrol(int(program[play]), size, rng)
        height[play] = pitch[play] = 0
    for play, kind in plays.select(pl.row_index(), "anomaly").filter(pl.col("anomaly") != "aim").iter_rows():
        _cheat(position[play], born[play], kind, rng)
    for play, fired in zip(np.flatnonzero(plays["aimbot"]), shot_rows(plays.filter("aimbot")), strict=True):
        # A silent aimbot: the view is on the target for the row of the shot alone.
        fired = fired[fired < size]
        yaw[play, fired] += rng.choice([-1, 1], len(fired)) * rng.uniform(1, 2.5, len(fired))
    area = np.where(program >= 0, program, rng.integers(len(_MAPS), size=plays.height)) % len(_MAPS)
    sessions = plays.select("account", "session", map=pl.Series(_MAPS).gather(area))
    return sessions[np.repeat(np.arange(plays.height), size)].with_columns(
        time=(plays["start"].to_numpy()[:, None] + INTERVAL * np.arange(size)).ravel(),
        x=position.real.round().astype(np.int32).ravel(),
        y=position.imag.round().astype(np.int32).ravel(),
        z=height.astype(np.int32).ravel(),
        yaw=((np.degrees(yaw) + 180) % 360 - 180).round().astype(np.int16).ravel(),
        pitch=pitch.round().astype(np.int16).ravel(),
    )


def _patrol(program: int, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Straight between way points at one speed. Even programs lap one circuit by the clock; odd ones roam."""
    own = traits(np.array([program]), 11, salt=6)[0]
    speed, pause, legs = RUN * (0.6 + 0.4 * own[0]), 0.5 + 1.5 * own[1], size // 4 + 2
    if program % 2:
        corners, pauses = rng.uniform(-0.3, 0.3, 2 * legs).view(complex), rng.uniform(0, pause, legs)
    else:
        circuit = (0.15 + 0.1 * own[2:6]) * np.exp(2j * np.pi * (np.arange(4) + 0.6 * own[6:10]) / 4)
        corners, pauses = np.resize(circuit, legs), np.full(legs, pause)
    corners = ARENA * corners + SPAWNS[program % len(SPAWNS)] * own[10]
    ways = np.diff(corners, append=0)
    leaves = np.cumsum(pauses + np.append(0, np.abs(ways[:-1])) / speed)
    time = INTERVAL * (np.arange(size) + rng.random())
    position = np.interp(time, np.column_stack([leaves - pauses, leaves]).ravel(), np.repeat(corners, 2))
    return position, np.angle(ways)[(np.searchsorted(leaves, time) - 1).clip(0)]


def _cheat(position: np.ndarray, born: np.ndarray, kind: str, rng: np.random.Generator) -> None:
    """Alter the longest life of a session in place."""
    lives = np.flatnonzero(np.append(born, True))
    longest = np.diff(lives).argmax()
    life = position[lives[longest] : lives[longest + 1]]
    steps = np.diff(life, prepend=life[0])
    altered = steps[len(steps) // 3 :][:_CHEAT_ROWS]
    heading = np.exp(2j * np.pi * rng.random(len(altered)))
    teleport, erratic, _ = ANOMALY_KINDS
    if kind == teleport:
        altered[:1] += rng.uniform(600, 1500) * heading[0]
    elif kind == erratic:
        altered[:] = RUN * INTERVAL * rng.uniform(0.4, 1.3, len(altered)) * heading
    else:
        altered[:] = RUN * INTERVAL * rng.uniform(0.6, 1.2) * heading[np.arange(len(altered)) // 12]
    life[:] = life[0] + np.cumsum(steps)


@kernel
def _people(
    habits: np.ndarray,
    born: np.ndarray,
    homes: np.ndarray,
    dice: np.ndarray,
    jump_arc: np.ndarray,
    position: np.ndarray,
    height: np.ndarray,
    yaws: np.ndarray,
    pitches: np.ndarray,
) -> None:
    for play in range(len(habits)):
        own = habits[play]
        at, velocity, keys, gear = 0j, 0j, 1 + 0j, 1.0
        yaw, spin, tilt, airborne = 0.0, 0.0, 0.0, 0
        for row in range(born.shape[1]):
            roll = dice[play, row]
            if roll[_REKEY] < 0.06 + 0.25 * own[_FIDGET]:
                keys = _keys(roll[_KEY], roll[_SIDE], own)
                gear = 0.4 + 0.2 * own[_LOAD] if roll[_GEAR] < 0.5 * own[_SNEAK] else 0.85 + 0.15 * own[_LOAD]
            spin *= 0.2 + 0.5 * own[_CALM]
            if roll[_GLANCE] < 0.25 + 0.6 * own[_AIM]:
                spin += (roll[_SIZE] - 0.5) ** 3 * (1 + 6 * own[_FLICK])
            ahead = complex(math.cos(yaw), math.sin(yaw))
            if max(abs(at.real), abs(at.imag)) > ARENA and (at * ahead.conjugate()).real > 0:
                spin += 0.15
            yaw += spin
            velocity += (0.45 + 0.3 * roll[_GEAR]) * (RUN * gear * keys * ahead - velocity)
            at += velocity * INTERVAL
            if born[play, row]:
                at, velocity = homes[play, row] + 60 * complex(roll[_KEY], roll[_SIDE]), 0j
                yaw = math.atan2(-at.imag, -at.real) + 2 * roll[_TILT] - 1
            airborne = (airborne + 1) % len(jump_arc) if airborne or roll[_LEAP] < 0.04 * own[_HOP] ** 2 else 0
            tilt = 0.85 * tilt + (roll[_TILT] - 0.5) * (2 + 10 * own[_NOD])
            position[play, row], height[play, row] = at, jump_arc[airborne]
            yaws[play, row], pitches[play, row] = yaw, 12 * own[_GAZE] - 2 + tilt


@kernel
def _keys(choice: float, side: float, own: np.ndarray) -> complex:
    """The direction that the held keys push in: 1 is ahead."""
    idle, strafing = 0.1 + 0.25 * own[_IDLE], 0.1 + 0.4 * own[_STRAFE]
    sideways = 1j if side < 0.3 + 0.4 * own[_LEFT] else -1j
    if choice < idle:
        return 0j
    if choice < idle + strafing / 2:
        return sideways
    if choice < idle + strafing:
        return (1 + sideways) / math.sqrt(2)
    return -1 + 0j if choice > 0.96 else 1 + 0j
