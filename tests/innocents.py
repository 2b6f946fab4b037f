"""Ways in which equipment makes a person's pointer and key events look strange. Each takes one account's rows."""

from functools import partial

import numpy as np
import polars as pl

TIME = pl.col("time")


def on_clock(grain, rows):
    return rows.with_columns((TIME / grain).floor() * grain)


def lag_spikes(rows):
    """Every ten seconds: two of silence, then the held events within 20 ms."""
    into = (TIME - TIME.min().over("session")) % 10 - 3
    return rows.with_columns(time=pl.when(into.is_between(0, 2)).then(TIME - into + 2 + into / 100).otherwise(TIME))


def at_rate(hertz, rows):
    """The same hand, reported at another rate whenever it has moved a pixel."""
    parts = []
    for session in rows.partition_by("session"):
        time = session["time"].to_numpy()
        ticks = np.arange(time[0], time[-1], 1 / hertz)
        # Across a pause the pointer rests, and moves only in the last frame.
        rests = np.flatnonzero(np.diff(time) > 0.05)
        known = np.insert(time, rests + 1, time[rests + 1] - 1 / 60)
        places = {axis: session[axis].to_numpy() for axis in "xy"}
        x, y = (np.interp(ticks, known, np.insert(at, rests + 1, at[rests])).round() for at in places.values())
        moves = session[[0] * len(ticks)].with_columns(time=ticks, x=x, y=y, event=pl.lit("move"))
        parts += [moves.filter(np.diff(x + 1j * y, prepend=-1) != 0), session.filter(pl.col("event") != "move")]
    return pl.concat(parts, how="vertical_relaxed").sort("session", "time")


def bouncing_switch(rows):
    """One press in ten first makes contact for 2 ms."""
    bounced = rows.filter(event="down").gather_every(10)
    contacts = [bounced.with_columns(TIME - 0.004), bounced.with_columns(TIME - 0.002, event=pl.lit("up"))]
    return pl.concat([rows, *contacts]).sort("session", "time", maintain_order=True)


def screen_reader(rows):
    return rows.filter(pl.col("event") != "move")


def touch_screen(rows):
    """Taps, and between them a swipe from where the finger lands."""
    stroke = (pl.col("event") == "up").shift(fill_value=False).cum_sum()
    swipe = pl.when(stroke != stroke.shift(fill_value=-1)).then(pl.lit("down")).otherwise("event")
    rows = rows.with_columns(swiped=stroke % 3 == 0, swipe=swipe).filter(
        pl.when("swiped").then(pl.col("event") != "down").otherwise(pl.col("event") != "move")
    )
    return rows.with_columns(event=pl.when("swiped").then("swipe").otherwise("event")).drop("swiped", "swipe")


def declared_touch_screen(rows):
    return touch_screen(rows).with_columns(device=pl.lit("touch"))


def mouse_keys(rows):
    """From click to click in level or upright legs, at a speed that ramps up in the same way each time."""
    targets, ramp = rows.filter(event="down").select("x", "y").to_numpy() @ [1, 1j], np.arange(60).clip(max=20) // 2
    legs = [part for way in np.diff(targets) for part in (way.real, 1j * way.imag) if abs(part) > 20]
    steps = [leg / abs(leg) * ramp[ramp.cumsum() < abs(leg)] for leg in legs]
    time = np.concatenate([2 * number + np.arange(len(leg)) / 60 for number, leg in enumerate(steps)])
    place = np.concatenate(steps).cumsum()
    return rows[[0] * len(time)].with_columns(TIME + time, x=place.real, y=place.imag, event=pl.lit("move"))


def fast_clicking(rows):
    """Eight clicks a second in every other span of six seconds, while the hand moves on."""
    moves = rows.filter(event="move")
    downs = moves.filter(TIME // 6 % 2 == 0, (TIME * 8 // 1).is_first_distinct()).with_columns(event=pl.lit("down"))
    return pl.concat([moves, released_after(0.03, downs)]).sort("session", "time", maintain_order=True)


def released_after(seconds, downs):
    ups = downs.with_columns(TIME + seconds, event=pl.lit("up"))
    return pl.concat([downs, ups]).sort("session", "time", maintain_order=True)


def stenographer(rows):
    """Each word arrives as a burst of 1 ms presses when its chord is released."""
    downs = rows.filter(event="down").with_columns(word=(pl.col("key") == "space").cum_sum())
    burst = (TIME.first() + 0.002 * pl.int_range(pl.len())).over("session", "word")
    return released_after(0.001, downs.with_columns(time=burst).drop("word"))


def on_screen_keyboard(rows):
    return released_after(0.002, rows.filter(event="down"))


CLOCKS = {f"clock of {ms} ms": partial(on_clock, 1 / hertz) for ms, hertz in ((1, 1000), (16.7, 60), (100, 10))}
EITHER = {"lag spikes": lag_spikes, "bouncing switch": bouncing_switch, **CLOCKS}
INNOCENTS = {
    "pointer": EITHER
    | {f"{hertz} Hz": partial(at_rate, hertz) for hertz in (9, 60, 125, 1000)}
    | {"mouse keys": mouse_keys, "fast clicking": fast_clicking}
    | {"screen reader": screen_reader, "touch screen": touch_screen, "declared touch screen": declared_touch_screen},
    "keys": EITHER | {"stenographer": stenographer, "on-screen keyboard": on_screen_keyboard},
}


def with_innocents(table, rows, accounts):
    """The rows, with the accounts changed by each kind of equipment in turn and renamed `kind/account`."""
    kinds = list(INNOCENTS[table].items())
    parts = [rows.filter(~pl.col("account").is_in(list(accounts)))]
    for number, account in enumerate(accounts):
        name, change = kinds[number % len(kinds)]
        parts.append(change(rows.filter(account=account)).with_columns(account=pl.lit(f"{name}/{account}")))
    return pl.concat(parts, how="diagonal_relaxed")
