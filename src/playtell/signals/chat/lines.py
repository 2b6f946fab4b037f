"""Marks on every message: the template that it follows, the line that it answers, and who else sends it.

One pass by account reads the text, one by room looks at what came just before, and one by text counts the senders.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.runner import Partitions
from playtell.runner.base import Pass
from playtell.signals.chat import characters as c
from playtell.signals.chat import context
from playtell.signals.chat.groups import GOLDEN
from playtell.signals.chat.text import HASH_PRIME, decode
from playtell.signals.chat.timing import FIRST_DATE, MINUTE
from playtell.signals.events import Events, run_offsets
from playtell.signals.shared.segments import cut, each, means, owners, sums

NO_TICK = 0.0

_COMMAND, _LINK, _SUBSTANTIAL, _LONG = 1, 2, 4, 8
_FEWEST_TRIMMED, _LARGEST = 5, 2**63 - 1
_BLOCK, _MOST_WORDS, _TABLE_BITS = 2000, 40, 18
"""Templates are sought among about so many messages at a time, so that their phrases fit in one small table."""
_SESSIONS_APART = 1e7
_FEWEST_GAPS, _CLOCK_SHARE = 4, 0.1
_LINES_BESIDE, _LINES_BACK, _LINES_AROUND = 10, 30, 100
_MOST_SKIPPED, _ROUNDING, _SERIES_BITS = 4, 1e-4, 12
_TAG_CHARACTERS, _MASKED_LETTERS = 24, 4
_PREFIXES = np.isin(np.arange(128), list(b"!$%&+-./;=?\\^~"))
_PROSE = sum(1 << kind for kind in (c.STOP, c.COMMA, c.EXCLAMATION, c.QUESTION, c.APOSTROPHE, c.CURLY_QUOTE, c.EMOJI))
_FIRST_HANGUL, _LAST_HANGUL = 0xAC00, 0xD7FF
_FIRST_THAI, _LAST_MYANMAR, _FIRST_KHMER, _LAST_KHMER = 0xE00, 0x109F, 0x1780, 0x17FF


@dataclass(frozen=True)
class Matching:
    """What counts as a template and as an answer."""

    fewest_words: int = 2
    fewest_letters: int = 14
    """Everybody repeats "gg" and laughter. Words are different ones, and an ideograph is worth two letters."""
    long_letters: int = 24
    """Strangers type the same greeting or question unaided. A line this long, or with a link, was copied."""
    occasion: float = 120.0
    """Seconds. A person sends a line again when nobody reacts, so repeats this close are one occasion."""
    reused: float = 0.5
    """A message follows a template if this share of its three-word phrases comes on another occasion too."""
    repeater: float = 0.6
    """An account with this share of templates is no witness that people use a wording: it may be the same program."""
    answer: float = 3.0
    """Seconds: long enough for a program and the network, too short to read a line and type a sentence."""
    step: tuple[float, float] = (40.0, 0.15)
    """Voters and quiz players keep a rhythm that is not their own. Two lines are in step if they come within so many
    seconds, each after a pause that is the same to within as many and to within this share."""

    def is_fine(self, tick: np.ndarray) -> np.ndarray:
        """Whether a clock can show an answer's speed. Otherwise only the order of the lines is left to go by."""
        return (tick > NO_TICK) & (tick <= self.answer)


def marked(events: Events, matching: Matching, clocks: list[int], alone: bool = False) -> Partitions:
    """A row a message, in parts that hold whole accounts (`who`), in no order. `alone`: as if nobody else had spoken.

    | column | meaning |
    |---|---|
    | `row`, `clock`, `tick` | its place in the files; its time in seconds; the grain of that clock |
    | `wording` | a hash of its words without numbers, links, handles, signs and disguises |
    | `exact`, `room` | hashes of its text and of where it was said |
    | `substantial`, `long`, `link` | it says enough to be told apart, and is no command; see `Matching`; has a link |
    | `template`, `tagged` | the account's template that it follows, or 0; whether that is only an opening tag |
    | `key`, `uses` | a hash that its near copies share; the number of the account's messages with it |
    | `senders`, `witnesses` | the accounts that use the key; the others among them who mostly write freely |
    | `in_step` | it is no template, and keeps the rhythm of another account's line beside it |
    | `turn` | it does not just continue the account's last line |
    | `command` | the row of another's command that it follows at once |
    | `called` | for a template, the row of a line just before that names it, or whose speaker it names |
    | `chance` | the share of the lines around it that follow a command at once |
    """
    wanted = ("account", "text", "time", "receiver", "channel", "location", "session")
    columns = [column for column in wanted if column in events.columns]
    read = partial(_read, matching, context.placing(events), events.sessions_given, clocks, names(events))
    by_room = events.by_account.rekey(partial(_apart, read) if alone else read, "scene", [*columns, "row"])
    return by_room.rekey(partial(_listen, matching), "key").rekey(_count_senders, "who")


def names(events: Events) -> pl.DataFrame:
    """Each `account` and its latest display `name`, where the log has names."""
    if "name" not in events.source.frame.collect_schema():
        return pl.DataFrame(schema={"account": pl.String, "name": pl.String})
    return events.runner.collect(events.source.frame.select("account", "name").drop_nulls().group_by("account").last())


def clocks_of(events: Events) -> list[int]:
    """The grains of the log's clocks in milliseconds, coarsest first. Logs from several sources can have several."""
    if "time" not in events.columns:
        return [MINUTE * 1000]
    grains = np.concatenate(events.by_account.map(_irregular_grains, ["account", "time"]))
    values, counts = np.unique(grains, return_counts=True)
    return values[counts >= _CLOCK_SHARE * len(grains)][::-1].tolist() or [MINUTE * 1000]


def _irregular_grains(rows: pl.DataFrame) -> np.ndarray:
    """A timer's gaps share a divisor that is not the clock's, so only accounts with several different gaps tell."""
    offsets = run_offsets(rows, "account")
    gaps = _milliseconds_between(rows["time"].to_numpy(), offsets)
    different = pl.DataFrame({"owner": owners(offsets), "gap": gaps}).group_by("owner").agg(pl.col("gap").n_unique())
    telling = different.filter(pl.col("gap") > _FEWEST_GAPS)["owner"].to_numpy()
    return np.gcd.reduceat(gaps, offsets[:-1])[telling]


def _milliseconds_between(times: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    gaps = np.nan_to_num(np.abs(np.diff(times, prepend=np.nan)) * 1000).clip(max=2**53).round().astype(np.int64)
    gaps[offsets[:-1]] = 0
    return gaps


def _ticks(times: np.ndarray, offsets: np.ndarray, clocks: list[int]) -> np.ndarray:
    """For each account, the coarsest of the log's clocks that its times fit."""
    own = np.gcd.reduceat(_milliseconds_between(times, offsets), offsets[:-1])
    fitting = [np.where(own % clock == 0, clock, 0) for clock in clocks]
    return np.max([np.gcd(own, clocks[-1]), *fitting], axis=0) / 1000


def _read(
    matching: Matching,
    place: Pass,
    sessions_given: bool,
    clocks: list[int],
    named: pl.DataFrame,
    rows: pl.DataFrame,
) -> pl.DataFrame:
    offsets = run_offsets(rows, "account")
    clock = rows["time"].to_numpy() if "time" in rows.columns else np.full(rows.height, np.nan)
    ticks = np.where(np.isnan(clock), NO_TICK, each(_ticks(clock, offsets, clocks), offsets))
    if sessions_given and "session" in rows.columns:
        # Without dates each session's clock starts anew.
        session = owners(run_offsets(rows, "account", "session"))
        clock = clock + (clock < FIRST_DATE) * (session - each(session[offsets[:-1]], offsets)) * _SESSIONS_APART
        keys = pl.DataFrame({"owner": owners(offsets), "clock": clock, "row": rows["row"]})
        order = keys.select(pl.arg_sort_by(keys.columns)).to_series().to_numpy()
        rows, clock = rows[order], clock[order]

    text = decode(rows)
    words = np.empty(min(len(text.entries), rows.height * _MOST_WORDS) + rows.height, np.int64)
    starts, flags = np.zeros(rows.height + 1, np.int64), np.zeros(rows.height, np.uint8)
    wording, tag, key, template = np.zeros((4, rows.height), np.int64)
    sizes = matching.fewest_words, matching.fewest_letters, matching.long_letters
    _split(text.entries, text.starts, *sizes, words, starts, wording, tag, flags)
    tagged = np.zeros(rows.height, np.bool_)
    blocks = cut(offsets, _BLOCK)
    _match(words, starts, tag, flags, clock, blocks, matching.occasion, matching.reused, key, template, tagged)

    substantial = flags & _SUBSTANTIAL > 0
    speakers = rows.select("account")[offsets[:-1]].join(named, on="account", how="left", maintain_order="left")
    calling = np.flatnonzero((template != 0) | rows["text"].str.starts_with("@").to_numpy())
    calls = np.zeros(rows.height, np.uint32)
    calls[calling] = _first_word(rows["text"].gather(calling).str.replace(r"^[^@]*\B@", ""))
    lines = pl.DataFrame(
        {
            "clock": clock,
            "tick": ticks.astype(np.float32),
            "wording": wording.astype(np.uint32),
            "exact": rows["text"].hash().to_numpy().astype(np.uint32),
            "key": key.view(np.uint64),
            "is_command": flags & _COMMAND > 0,
            "link": flags & _LINK > 0,
            "substantial": substantial,
            "template": (template >> 32).astype(np.uint32),
            "tagged": tagged,
            "long": flags & _LONG > 0,
            "witness": each(means(template != 0, offsets) < matching.repeater, offsets),
            "speaker": each(_first_word(speakers["name"].fill_null(speakers["account"])), offsets),
            "calls": calls,
            "since": _since(owners(offsets), np.where(template != 0, template, wording * ~substantial), clock),
        }
    )
    addressed = rows["receiver"].is_not_null() if "receiver" in rows.columns else False
    to = pl.when(addressed).then(pl.col("to").cast(pl.Int32)).otherwise(-1)
    placed = place(rows).select("who", "row", to, "scene", "room", "millisecond")
    # The other lines need some key too, or they would all meet in one part.
    return placed.hstack(lines).with_columns(pl.when(pl.col("key") != 0).then("key").otherwise("who"))


def _apart(read: Pass, rows: pl.DataFrame) -> pl.DataFrame:
    scene = pl.struct("scene", "who").hash().cast(pl.UInt32, wrap_numerical=True)
    return read(rows).with_columns(scene=scene, key=pl.struct("key", "who").hash())


def _first_word(texts: pl.Series) -> np.ndarray:
    return texts.str.extract(r"\w+", 0).str.to_lowercase().hash().to_numpy().astype(np.uint32)


class _Heard(NamedTuple):
    """The lines of some rooms, in order."""

    scene: np.ndarray
    seconds: np.ndarray
    tick: np.ndarray
    who: np.ndarray
    to: np.ndarray
    speaker: np.ndarray
    calls: np.ndarray
    """Hashes of the first word of the speaker's name, and of the line's first handle or else word."""
    is_command: np.ndarray
    template: np.ndarray
    since: np.ndarray


def _listen(matching: Matching, lines: pl.DataFrame) -> pl.DataFrame:
    scene, millisecond = lines["scene"].to_numpy().astype(np.uint64), lines["millisecond"].to_numpy()
    lines = lines[context.order_of(scene << 32 | millisecond, lines["row"].to_numpy())]
    lines = lines.with_columns(seconds=pl.col("millisecond") / 1000)
    heard = _Heard(*(lines[name].to_numpy(writable=True) for name in _Heard._fields))
    command, called, turn, addressed = _look_back(heard, matching.is_fine(heard.tick), matching.answer)

    scenes, place = run_offsets(lines, "scene"), np.arange(lines.height)
    first = np.maximum(place - _LINES_AROUND, each(scenes[:-1], scenes))
    end = np.minimum(place + _LINES_AROUND, each(scenes[1:], scenes))
    before = np.r_[0, np.cumsum(command >= 0)]

    def rows_at(places: np.ndarray) -> pl.Series:
        return lines["row"].gather(pl.Series(places).cast(pl.UInt32, strict=False))

    return lines.drop("scene", "millisecond", "seconds", "since", "to", "speaker", "calls", "is_command").with_columns(
        # "Ann: ..." opens with a name, not with a tag.
        pl.col("template") * ~(pl.col("tagged") & pl.Series(addressed)),
        turn=turn,
        in_step=_in_step(heard, *matching.step),
        # Voters type the command that the last voter typed.
        command=rows_at(np.where(lines["is_command"].to_numpy(), -1, command)),
        called=rows_at(called),
        chance=((before[end] - before[first]) / (end - first)).astype(np.float32),
    )


def _count_senders(lines: pl.DataFrame) -> pl.DataFrame:
    lines = lines[context.order_of(lines["key"].to_numpy(), lines["who"].to_numpy().astype(np.uint32))]
    keys, pairs = run_offsets(lines, "key"), run_offsets(lines, "key", "who")
    senders, witness = np.searchsorted(pairs, keys), lines["witness"].to_numpy()
    return lines.drop("witness").with_columns(
        uses=each(np.diff(pairs).astype(np.uint32), pairs),
        senders=each(np.diff(senders).astype(np.uint32), keys),
        witnesses=each(sums(witness[pairs[:-1]], senders).astype(np.uint32), keys) - witness,
    )


@kernel
def _ends_word(entry: int) -> bool:
    """In scripts without spaces, certain letters stand in for them, so that a phrase is cut alike wherever it is."""
    code = entry & c.CODE_MASK
    if entry >> c.KIND_SHIFT == c.WIDE:
        return code % 3 != 0 and not _FIRST_HANGUL <= code <= _LAST_HANGUL
    return code % 4 == 0 and (_FIRST_THAI <= code <= _LAST_MYANMAR or _FIRST_KHMER <= code <= _LAST_KHMER)


@kernel
def _opening(entries: np.ndarray) -> tuple[int, bool]:
    """A hash of the tag that a message opens with, as in "[relay]" or "r512 |", or 0; and whether it is a command."""
    key = words = 0
    last = c.SPACE
    for at in range(min(len(entries) - 2, _TAG_CHARACTERS)):
        kind, code = entries[at] >> c.KIND_SHIFT, entries[at] & c.CODE_MASK
        if at == 0 and code < len(_PREFIXES) and _PREFIXES[code] and entries[1] >> c.KIND_SHIFT <= c.WIDE:
            return 0, True
        words += kind <= c.DIGIT < last
        if kind == c.HANDLE or kind == c.LINK or _PROSE >> kind & 1 or words > 2:
            break
        key = (key ^ code) * HASH_PRIME
        if words and kind > c.EMOJI and (last == c.SPACE) <= (entries[at + 1] >> c.KIND_SHIFT == c.SPACE):
            return key, False
        last = kind
    return 0, False


@kernel
def _split(
    entries: np.ndarray,
    ends: np.ndarray,
    fewest_words: int,
    fewest_letters: int,
    long_letters: int,
    words: np.ndarray,
    starts: np.ndarray,
    wording: np.ndarray,
    tag: np.ndarray,
    flags: np.ndarray,
) -> None:
    """Words as hashes. A word with a digit is a number, and a letter or a word that comes twice running counts once."""
    size = 0
    for message in range(len(flags)):
        first, end = ends[message], ends[message + 1]
        word = weight = last = last_word = different = letters = dots = whole = 0
        numeric = link = False
        for at in range(first, end + 1):
            entry = entries[at] if at < end else c.SPACE << c.KIND_SHIFT
            kind, code = entry >> c.KIND_SHIFT, entry & c.CODE_MASK
            if kind <= c.WIDE:
                if code != last:
                    word, weight, last = (word ^ code) * HASH_PRIME, weight + 1 + (kind == c.WIDE), code
                if code < _FIRST_THAI or not _ends_word(entry):
                    continue
            elif kind == c.INVISIBLE:
                continue
            elif kind == c.DIGIT:
                numeric = True
                continue
            # An address without "http", such as "shop.example/gold".
            link |= kind == c.LINK or (kind == c.SLASH and dots > 0 and weight > 1)
            dots = kind == c.STOP and weight > 1
            if numeric or kind == c.LINK or kind == c.HANDLE:
                word, weight = c.DIGIT if numeric else kind, 0
            if word != 0 and word != last_word and size - starts[message] < _MOST_WORDS - 1:
                if letters < long_letters or different < fewest_words:
                    fresh = word not in words[starts[message] : size]
                    different, letters = different + fresh, letters + fresh * (weight or _MASKED_LETTERS)
                words[size], last_word, size = word, word, size + 1
                whole = (whole ^ word) * HASH_PRIME if weight else whole
            word = weight = last = 0
            numeric = False
        if size - starts[message] == 2:  # so that two words make a phrase
            words[size], size = 0, size + 1
        tag[message], command = _opening(entries[first:end])
        substantial = different >= fewest_words and (link or letters >= fewest_letters) and not command
        flags[message] = _COMMAND * command + _LINK * link + _SUBSTANTIAL * substantial
        flags[message] += _LONG * (substantial and (link or letters >= long_letters))
        starts[message + 1], wording[message] = size, whole ^ whole >> 32


@kernel
def _match(
    words: np.ndarray,
    starts: np.ndarray,
    tag: np.ndarray,
    flags: np.ndarray,
    clock: np.ndarray,
    blocks: np.ndarray,
    occasion: float,
    reused: float,
    key: np.ndarray,
    template: np.ndarray,
    tagged: np.ndarray,
) -> None:
    """A slot holds a phrase, the last message that used it on a new occasion, and the number of occasions.

    A template goes by its phrase of most occasions. The first place of each message is its tag's.
    """
    slots = np.full((1 << _TABLE_BITS, 3), -1)
    places = np.empty((2 * _BLOCK, _MOST_WORDS), np.int32)
    for block in range(len(blocks) - 1):
        first, end = blocks[block], blocks[block + 1]
        bits = 4
        while bits < _TABLE_BITS and 1 << bits < 2 * (starts[end] - starts[first]):
            bits += 1
        for message in range(first, end):
            at = starts[message]
            for place in range((starts[message + 1] - at - 1) * (flags[message] & _SUBSTANTIAL > 0)):
                phrase = tag[message]
                if place:
                    phrase = ((words[at + place - 1] * GOLDEN ^ words[at + place]) * GOLDEN) ^ words[at + place + 1]
                phrase = (phrase ^ phrase >> 31 & 0x1FFFFFFFF) * GOLDEN
                slot = phrase >> 64 - bits & (1 << bits) - 1
                while slots[slot, 1] >= first and slots[slot, 0] != phrase:
                    slot = slot + 1 & (1 << bits) - 1
                if slots[slot, 1] < first:
                    slots[slot, 0], slots[slot, 1], slots[slot, 2] = phrase, message, 1
                elif slots[slot, 1] != message and not clock[message] - clock[slots[slot, 1]] < occasion:
                    slots[slot, 1], slots[slot, 2] = message, slots[slot, 2] + 1
                places[message - first, place] = slot
        for message in range(first, end):
            if not flags[message] & _SUBSTANTIAL:
                continue
            own, phrases = places[message - first], starts[message + 1] - starts[message] - 2
            again, commonest = 0, own[1]
            for slot in own[1 : phrases + 1]:
                again += slots[slot, 2] > 1
                if (slots[slot, 2], slots[commonest, 0]) > (slots[commonest, 2], slots[slot, 0]):
                    commonest = slot
            if again >= reused * phrases:
                template[message], key[message] = slots[commonest, 0], _sketch(slots, own[1 : phrases + 1], 2)
            elif tag[message] != 0 and slots[own[0], 2] > 1:
                template[message] = key[message] = slots[own[0], 0]
                tagged[message] = True
            else:
                key[message] = _sketch(slots, own[1 : phrases + 1], 1)


@kernel
def _sketch(slots: np.ndarray, phrases: np.ndarray, occasions: int) -> int:
    """A MinHash of the phrases with so many occasions, which near copies share. Noise is mostly added at the ends."""
    trim = int(len(phrases) > _FEWEST_TRIMMED)
    lowest = second = _LARGEST
    for slot in phrases[trim : len(phrases) - trim]:
        phrase = slots[slot, 0]
        if slots[slot, 2] >= occasions and phrase != lowest:
            lowest, second = min(lowest, phrase), min(second, max(lowest, phrase))
    return (lowest * GOLDEN ^ second) * GOLDEN


@kernel
def _look_back(heard: _Heard, is_fine: np.ndarray, answer: float) -> tuple[np.ndarray, ...]:
    """For each line: the places of its `command` and of its `called`, or -1; if it is a `turn`; if it names anyone."""
    scene, clock, tick, who, to, speaker, calls, is_command, template, _ = heard
    command, called = np.full(len(who), -1), np.full(len(who), -1)
    turn, addressed = np.ones(len(who), np.bool_), np.zeros(len(who), np.bool_)
    for line, fine in enumerate(is_fine):
        for earlier in range(line - 1, max(line - 1 - _LINES_BACK, -1), -1):
            if scene[earlier] != scene[line]:
                break
            delay = clock[line] - clock[earlier] - _ROUNDING
            prompt = delay <= answer if fine else not delay > tick[line]
            if not prompt and template[line] == 0:
                break
            if who[earlier] == who[line]:
                turn[line] &= earlier < line - 1 or not prompt
                continue
            next_up = prompt and (fine or earlier == line - 1)
            if next_up and is_command[earlier] and command[line] < 0:
                command[line] = earlier
            if template[line] != 0:
                naming = calls[line] == speaker[earlier] or to[line] == np.uint16(who[earlier])
                named = calls[earlier] == speaker[line] or to[earlier] == np.uint16(who[line])
                addressed[line] |= naming
                if called[line] < 0 and ((naming and prompt) or (named and next_up)):
                    called[line] = earlier
    return command, called, turn, addressed


@kernel
def _since(owner: np.ndarray, series: np.ndarray, clock: np.ndarray) -> np.ndarray:
    """The seconds since the account's last line of the same series, or NaN. A slot forgets one for another."""
    since, last = np.full(len(clock), np.nan, np.float32), np.full(1 << _SERIES_BITS, -1)
    for line in range(len(clock)):
        slot = series[line] * GOLDEN >> 64 - _SERIES_BITS & len(last) - 1
        before, last[slot] = last[slot], line
        if before >= 0 and owner[before] == owner[line] and series[before] == series[line]:
            since[line] = clock[line] - clock[before]
    return since


@kernel
def _in_step(heard: _Heard, seconds: float, share: float) -> np.ndarray:
    """A template may be the question, of which a player skips some."""
    scene, clock, tick, who, _, _, _, _, template, since = heard
    in_step = np.zeros(len(who), np.bool_)
    for line in range(len(who)):
        if template[line] != 0 or not since[line] > 0:
            continue
        slack = max(tick[line], min(seconds, share * since[line])) + _ROUNDING
        for other in range(max(line - _LINES_BESIDE, 0), min(line + 1 + _LINES_BESIDE, len(who))):
            near = abs(clock[other] - clock[line]) <= max(seconds, tick[line]) + _ROUNDING
            if near and since[other] > 0 and who[other] != who[line] and scene[other] == scene[line]:
                rounds = min(max(np.rint(since[line] / since[other]), 1), _MOST_SKIPPED) if template[other] else 1
                if abs(since[line] - rounds * since[other]) <= slack:
                    in_step[line] = True
                    break
    return in_step
