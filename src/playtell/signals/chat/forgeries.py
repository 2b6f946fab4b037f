"""What common chat scripts would have written in real accounts' place, from the population's own words."""

import numpy as np
import polars as pl

from playtell.signals.chat.groups import FEWEST_MESSAGES, MOST_MESSAGES
from playtell.signals.chat.timing import MINUTE
from playtell.signals.events import run_offsets
from playtell.signals.shared.segments import offsets_of, owners

FEWEST_FORGERIES = 400
"""With fewer accounts than this, each is forged in several ways."""
CALLER = "caller"
"""Not a forgery: the player whose lines a forged responder answers."""
KINDS = ("templates", "feed", "timer", "flood", "responder", "advertiser")
LONG_LINE = 25
MOST_TEMPLATES = 4
MOST_JITTER = 0.2
TIMER_SECONDS = (20.0, 3600.0)
FLOOD_ACCOUNTS = (2, 30)
DISGUISED_SHARE = 0.3
_FRAMES = ("{}: ", "[{}] ", "{} | ", "<{}> ", "{} - ", "{} #")
_TWINS = {"o": "о", "e": "е", "a": "а", "t": "t\u200b"}


def forge(rows: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """`rows` holds whole accounts in order."""
    offsets = run_offsets(rows, "account")
    sizes, owner = np.diff(offsets), owners(offsets)
    usable = (np.arange(rows.height) - offsets[owner] < MOST_MESSAGES) & (sizes[owner] >= FEWEST_MESSAGES)
    turn = rng.permutation(len(sizes))[owner]
    kinds_each = -(-FEWEST_FORGERIES // max(len(sizes), 1))
    if "location" not in rows.columns:
        rows = rows.with_columns(location=pl.lit(""))
    forged = [rows.clear().with_columns(forgery=pl.lit(""))]
    for number, kind in enumerate(KINDS):
        own = rows.filter(usable & ((turn + number) % len(KINDS) < kinds_each))
        if own.height:
            # Each kind has rooms of its own, or two forgeries of one account would answer each other.
            own = own.with_columns(forgery=pl.lit(kind), location=kind + pl.col("location").fill_null(""))
            forged.append(getattr(_Forger(own, rows["text"], rng), kind)())
    return pl.concat(forged, how="vertical_relaxed")


class _Forger:
    """One method for each of `KINDS`."""

    def __init__(self, rows: pl.DataFrame, lines: pl.Series, rng: np.random.Generator) -> None:
        self.rows, self.lines, self.rng = rows, lines, rng
        self.offsets = run_offsets(rows, "account")
        self.owner, self.accounts = owners(self.offsets), len(self.offsets) - 1
        long = lines.filter(lines.str.len_bytes() >= LONG_LINE)
        self.long_lines = long if len(long) else lines

    def templates(self) -> pl.DataFrame:
        """A few sentences with a changing word or number in each."""
        template = self._few(self.owner)
        opening, ending = (self._draw(self.long_lines, template.max() + 1).gather(template) for _ in range(2))
        number = pl.Series(self.rng.integers(1000, size=self.rows.height)).cast(pl.String)
        word = self._draw(self.lines, self.rows.height).str.head(8)
        slot = number.zip_with(pl.Series(self._each(0, 1) < 0.5), word)
        return self.rows.with_columns(text=opening.str.head(30) + " " + slot + " " + ending.str.tail(20))

    def feed(self) -> pl.DataFrame:
        """A fixed frame around changing content."""
        name = self._draw(self.long_lines, self.accounts).str.head(pl.Series(self.rng.integers(5, 14, self.accounts)))
        frame = pl.Series(self.rng.choice(_FRAMES, self.accounts)).str.split("{}")
        prefix = (frame.list.first() + name + frame.list.last()).gather(self.owner)
        bare = pl.Series(self.rng.random(self.rows.height) < self._each(-0.3, 0.4))
        content = self._draw(self.long_lines, self.rows.height)
        content = (self._results() + " " + content).zip_with(pl.Series(self._each(0, 1) < 0.5), content)
        return self.rows.with_columns(text=content.zip_with(bare, prefix + content))

    def timer(self) -> pl.DataFrame:
        """Lines on a timer. Without times there is nothing to time, so they are templates."""
        return self._on_timer(self.rows) if "time" in self.rows.columns else self.templates()

    def advertiser(self) -> pl.DataFrame:
        """A few fixed lines, on a timer, some of them disguised."""
        line = self._few(self.owner)
        rows = self.rows.with_columns(text=self._disguise(self._draw(self.long_lines, line.max() + 1).gather(line)))
        return self._on_timer(rows) if "time" in rows.columns else rows

    def flood(self) -> pl.DataFrame:
        """Groups of accounts that paste the same lines at the same time."""
        fewest, most = np.log(FLOOD_ACCOUNTS)
        starts = offsets_of(np.exp(self.rng.uniform(fewest, most, self.accounts)).astype(np.int64))
        group = (np.searchsorted(starts, np.arange(self.accounts), side="right") - 1)[self.owner]
        line = self._few(group, 3 * MOST_TEMPLATES)
        rows = self.rows.with_columns(text=self._disguise(self._draw(self.long_lines, line.max() + 1).gather(line)))
        if "time" not in rows.columns:
            return rows
        start = rows["time"].gather(self.offsets[starts[group]])
        return rows.with_columns(time=start + self._ticked(self._place() * self._each(1, 30)))

    def responder(self) -> pl.DataFrame:
        """A template or a result in answer to each use of a command, together with the caller's lines."""
        command = self._draw(self.long_lines, self.accounts).str.head(6).gather(self.owner)
        room = pl.concat_str("location", "account", pl.int_range(pl.len()), separator=" ")
        text = self.templates()["text"].zip_with(pl.Series(self._each(0, 1) < 0.5), self._results())
        answers = self.rows.with_columns(text=text, location=room)
        calls = answers.with_columns(text=command + pl.col("text").str.tail(10), forgery=pl.lit(CALLER))
        return pl.concat([calls.filter(self.rng.random(calls.height) < self._each(0.5, 1.2)), answers])

    def _results(self) -> pl.Series:
        """Numbers and scraps of text, as a calculator or a look-up prints them."""
        count = self.rows.height
        numbers = pl.Series(self.rng.lognormal(3, 2, count).astype(np.int64)).cast(pl.String)
        scraps = self._draw(self.lines, count).str.head(pl.Series(self.rng.integers(1, 40, count)))
        return numbers.zip_with(pl.Series(self.rng.random(count) < self._each(0, 0.7)), scraps)

    def _draw(self, lines: pl.Series, count: int) -> pl.Series:
        return lines.gather(self.rng.integers(len(lines), size=count))

    def _each(self, low: float, high: float) -> np.ndarray:
        """One random number an account, on each of its rows."""
        return self.rng.uniform(low, high, self.accounts)[self.owner]

    def _few(self, group: np.ndarray, most: int = MOST_TEMPLATES) -> np.ndarray:
        """For each row, one of a few numbers that belong to its group."""
        counts = self.rng.integers(1, most + 1, group.max() + 1)
        return group * most + self.rng.integers(counts[group])

    def _place(self) -> np.ndarray:
        return np.arange(self.rows.height) - self.offsets[self.owner]

    def _disguise(self, texts: pl.Series) -> pl.Series:
        return texts.str.replace_many(_TWINS).zip_with(pl.Series(self._each(0, 1) < DISGUISED_SHARE), texts)

    def _on_timer(self, rows: pl.DataFrame) -> pl.DataFrame:
        shortest = max(TIMER_SECONDS[0], 3 * self._tick())
        period = np.exp(self._each(np.log(shortest), np.log(TIMER_SECONDS[1])))
        jitter = self._each(0, 1) ** 3 * MOST_JITTER * self.rng.uniform(-1, 1, rows.height)
        elapsed = np.cumsum(period * (1 + jitter))
        first = self.offsets[self.owner]
        rows = rows.with_columns(time=rows["time"].gather(first) + self._ticked(elapsed - elapsed[first]))
        return rows.with_columns(rows["session"].gather(first)) if "session" in rows.columns else rows

    def _tick(self) -> float:
        times = self.rows["time"]
        return next((tick for tick in (MINUTE, 1) if (times % tick == 0).all()), 0.001)

    def _ticked(self, seconds: np.ndarray) -> np.ndarray:
        return seconds // self._tick() * self._tick()
