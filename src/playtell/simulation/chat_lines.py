"""What simulated people and scripts say. Every person has favourite words, a spelling and a punctuation."""

import re
from functools import cache
from itertools import product

import numpy as np
import polars as pl

from playtell.simulation.cast import traits


def _words(text: str) -> tuple[str, ...]:
    return tuple(word.strip() for word in text.split("|"))


STOCK = _words(
    """lol | gg | ok | thanks | brb | hi | hey | yeah | no | nice | haha | sure | one sec | on my way | wow | oops | yep
    | good night | ready | sorry | same | why | really | let's go | no problem | well done | hmm | maybe | got it | bye
    | true | I know | nope | afk | where are you | cool | hello | not yet | wait | grats | me too | that's it | ouch"""
)
OPENERS = _words(
    """ok | so | well | hey | lol | btw | hmm | yeah | guys | wait | honestly | ugh | oh | anyway | right | tbh | dude
    | alright | look | ah | haha | also | man | actually | nah | folks | omg | yo | um | listen"""
)
PLANS = _words(
    """I want to | we should | I'm going to | I need to | let's | I can't | you have to | I'll try to | we could
    | I'd like to | don't | it's time to | I forgot to | my friend wants to | I don't want to | we didn't | help me
    | you're too low to | I still have to | it took ages to | please | I think we can | they're about to | better not
    | nobody wants to | I was trying to | it's easy to | you could just | I might | we need people to"""
)
ASKS = _words(
    """can you | do you want to | does anyone want to | how do I | should we | who wants to | did you | why can't I
    | where do I | is it hard to | when are we going to | could someone | will you | how long does it take to
    | what level do I need to | are you going to"""
)
_MONSTERS = "troll | dragon | spider queen | wolves | golem | bandits | lich | ogres | wyrm | harpies | kraken | imps"
_ITEMS = "sword | boots | staff | ring | potions | shield | cloak | bow | ore | mount | helmet | gems | scrolls | axe"
_PLACES = "cave | tower | crypt | mine | harbour | swamp | temple | arena | ruins | bridge | fortress | forest"
_TOPICS = (
    ("kill | farm | pull | skip | tank | find | fight | avoid | hunt | kite", _MONSTERS),
    ("buy | sell | craft | repair | upgrade | trade | enchant | keep | borrow | roll for", _ITEMS),
    ("clear | run | explore | meet at | leave | defend | reach | scout | camp at | go back to", _PLACES),
)
_WHICH = "the | that | the old | the new | the last | the big | the cursed | the frost | the other | the rare | the red"
DEEDS = tuple(
    " ".join(words) for verbs, things in _TOPICS for words in product(_words(verbs), _words(_WHICH), _words(things))
)
TAILS = _words(
    """tonight | later | first | again | tomorrow | before the reset | with you | after dinner | for the quest | now
    | this week | without a healer | because it's cheap | if you have time | with the guild | on my alt | for once
    | while it's quiet | and then log off | or something | right away | before the patch | in a minute | for the xp
    | when everyone is back | but I'm broke | near the river | at some point | like last time | one more time | today
    | though | I guess | together | on hard mode | by myself | since nobody else will | for the achievement"""
)
TAGS = _words(":) | :D | xD | lol | ^^ | ;) | :P | haha | :( | 😂 | 👍 | <3 | :/ | =) | o/ | 🙂")
ENDINGS = ("", ".", "!", "...", "!!", "..", " !")
QUESTION_MARKS = ("?", "?", "?", "??", " ?", "?!", "")
SHORTHAND = {
    "you": "u", "are": "r", "please": "pls", "thanks": "thx", "because": "cuz", "going to": "gonna", "people": "ppl",
    "want to": "wanna", "tomorrow": "tmrw", "though": "tho", "on my way": "omw", "no problem": "np", "with": "w/",
}  # fmt: skip

_SALES = _words("WTS | WTB | Selling | Buying | [WTS] | Crafting | LF buyer for | Cheap")
_TERMS = _words(
    """whisper me | best price on the realm | pm with offers | bulk discount | tips welcome | mail me, COD is fine
    | no lowballs please | your mats or mine | at the bank right now | will beat any price"""
)
_SHOPS = _words("goldrush | mmo4less | fastcoin | lootbarn | cheapgil | boostking | coinhut")
_PITCHES = (
    "CHEAP GOLD at {}.example >>> 10k for $# <<< delivery in 5 min",
    "Power levelling 1-60, only $#! Safe and fast: {}.example",
    "*** {}.example *** rare mounts and gold, code SAVE# for a bonus",
)
_DISGUISES: tuple[dict[str, str], ...] = ({}, {"o": "о", "e": "е", "O": "О"}, {"a": "а", "l": "l\u200b", "E": "Е"})
REPORTS = ("bag full # send mule", "spot # clear next route", "hp low # return base", "mule ok # trade now")
EXCUSES = (
    "Sorry, I am busy right now.",
    "Hello friend! I am only farming here.",
    "I am not a bot, please do not report me.",
)

_SPELLINGS = 8
_STYLE_SALT = 21


@cache
def _spelled(words: tuple[str, ...], opens: bool) -> pl.Series:
    """The words in every spelling: with or without shorthand, apostrophes and capitals."""
    shorthand = re.compile(rf"\b({'|'.join(SHORTHAND)})\b")
    spelled = []
    for short, careless, capital, word in product((False, True), (False, True), (False, True), words):
        text = shorthand.sub(lambda found: SHORTHAND[found[0]], word) if short else word
        text = text.replace("'", "") if careless else text
        spelled.append(text.lower() if not capital else text[0].upper() + text[1:] if opens else text)
    return pl.Series(spelled)


class _Writers:
    """The people behind some messages. Each call of `trait` gives a new one of theirs, for each message."""

    def __init__(self, person: np.ndarray, rng: np.random.Generator) -> None:
        people, self.writer = np.unique(person, return_inverse=True)
        self.traits, self.rng = iter(traits(people, 40, _STYLE_SALT).T), rng

    def trait(self) -> np.ndarray:
        return next(self.traits)[self.writer]

    def does(self, least: float, most: float) -> np.ndarray:
        return self.rng.random(len(self.writer)) < least + (most - least) * self.trait()

    def chooses(self, count: int, loyalty: float) -> np.ndarray:
        """A higher `loyalty` keeps closer to the writer's favourites."""
        return ((self.trait() + self.rng.random(len(self.writer)) ** loyalty) * count).astype(np.int64) % count


def human_lines(person: np.ndarray, formal: np.ndarray, rng: np.random.Generator) -> pl.Series:
    """A line by each person. A `formal` line is a whole, correct sentence, as a language model writes it."""
    writers, casual = _Writers(person, rng), ~formal
    capital = writers.does(-0.8, 1.3) | formal
    spelling = (4 * writers.does(-1, 1) + 2 * writers.does(-0.6, 1.4)) * casual + capital
    stock, asks, opens = writers.does(0.12, 0.45) & casual, writers.does(0.1, 0.4), writers.does(0.05, 0.55)

    def part(words: tuple[str, ...], loyalty: float, where: np.ndarray, first: np.ndarray | bool = False) -> pl.Series:
        both = pl.concat([_spelled(words, False), _spelled(words, True), pl.Series([None], dtype=pl.String)])
        place = (first * _SPELLINGS + spelling) * len(words) + writers.chooses(len(words), loyalty)
        return both.gather(np.where(where, place, len(both) - 1))

    def sign(signs: tuple[str, ...], loyalty: float, where: np.ndarray) -> pl.Series:
        return pl.Series([*signs, None]).gather(np.where(where, writers.chooses(len(signs), loyalty), len(signs)))

    full = ~stock
    comma = pl.Series(["", ","]).gather((writers.does(-0.5, 1.2) | formal).astype(np.int64))
    words = [
        part(STOCK, 2, stock, True),
        part(OPENERS, 4, full & opens, True) + comma,
        part(PLANS, 2, full & ~asks, ~opens),
        part(ASKS, 2, full & asks, ~opens),
        pl.Series([*DEEDS, None]).gather(np.where(full, rng.integers(len(DEEDS), size=len(person)), len(DEEDS))),
        part(TAILS, 1.5, full & (writers.does(0.4, 0.9) | formal)),
    ]
    marks = [
        sign(QUESTION_MARKS, 8, full & asks & casual),
        sign(ENDINGS, 6, ~(full & asks) & writers.does(-0.3, 0.9) & casual),
        pl.Series([".", "?", None]).gather(np.where(formal, asks, 2)),
    ]
    sentence = pl.concat_str([pl.concat_str(words, separator=" ", ignore_nulls=True), *marks], ignore_nulls=True)
    tag = sign(TAGS, 8, writers.does(-0.15, 0.35) & casual)
    return pl.select(pl.concat_str([sentence, tag], separator=" ", ignore_nulls=True)).to_series()


def macro_lines(person: np.ndarray, rng: np.random.Generator) -> pl.Series:
    """One of each trader's two adverts."""
    draws = traits(person * 2 + (rng.random(len(person)) < 0.25), 5, _STYLE_SALT + 1).T
    lists = (_SALES, _words(_ITEMS), _words(_ITEMS), tuple(map(str, range(5, 400, 5))), _TERMS)
    picks = [pl.Series(words).gather((draw * len(words)).astype(int)) for words, draw in zip(lists, draws, strict=True)]
    return pl.select(pl.format("{} [{}] and [{}], {}g each, {}", *picks)).to_series()


def spam_lines(program: np.ndarray, rng: np.random.Generator) -> pl.Series:
    """A shop's pitches, disguised in changing ways to pass a word filter."""
    lines = [
        pitch.format(shop).translate(str.maketrans(disguise))
        for shop, pitch, disguise in product(_SHOPS, _PITCHES, _DISGUISES)
    ]
    each = len(lines) // len(_SHOPS)
    return numbered(pl.Series(lines).gather(program % len(_SHOPS) * each + rng.integers(each, size=len(program))), rng)


def numbered(lines: pl.Series, rng: np.random.Generator) -> pl.Series:
    """The lines with a number in place of `#`."""
    halves = lines.str.split_exact("#", 1).struct.unnest()
    return halves[:, 0] + pl.Series(rng.integers(3, 40, len(lines))).cast(pl.String) + halves[:, 1]
