"""The features of Kang, Kim and Woo, "Chatting Pattern Based Game BOT Detection" (2012), over every message."""

import string
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from playtell.compiled import kernel
from playtell.prose import QUOTE
from playtell.signals.chat import characters as c
from playtell.signals.chat import network
from playtell.signals.chat.evidence import MessagePictures
from playtell.signals.chat.groups import FEWEST_MESSAGES
from playtell.signals.chat.text import HASH_PRIME, code_at, entry_of, utf8
from playtell.signals.events import Events, Learned, run_offsets
from playtell.signals.meter import Columns, Feature, Measures, number, percent
from playtell.signals.redaction import Mentions
from playtell.signals.shared.segments import GOLDEN, owners

MOST_CHANNELS = 12
MOST_TERMS = 300
FEWEST_USERS = 3
"""Of a term in the vocabulary, which is stored in the model and so must be nobody's own words."""
SHORT_WORDS = 3
ASCII = 128
_FIRST_HANGUL = 0xAC00
CHARACTERS = string.ascii_lowercase + string.punctuation
_FUNCTION_WORDS = """the a an this that these some any all no i you he she it we they me him her us them my your his our
their of to in on at by for with from about into over up out and or but if so because than as is am are was were be been
do does did have has had can could will would should not there here what who how why when where"""
FUNCTION_WORDS = _FUNCTION_WORDS.split()

_NETWORK = {
    "degree": "Exchanged messages with {} accounts",
    "betweenness": "Its betweenness in the chat network is {}",
    "closeness": "Its closeness in the chat network is {}",
    "eigenvector": "Its eigenvector centrality in the chat network is {}",
}
_DESCRIPTIVE = {
    "sent": "Sent {} messages",
    "received": "Received {} messages",
    "receivers": "Wrote to {} different accounts",
    "senders": "Heard from {} different accounts",
    "locations": "Chatted in {} different places",
}
_DIVERSITY = {
    "r_sent": "Sends each of its texts {} times on average",
    "r_received": "Receives each text {} times on average",
    "f_index": "Receives {} messages from each account that writes to it",
    "t_index": "Sends {} messages to each account that it writes to",
    "text_entropy": "What it writes has {} bits of variety",
    "received_text_entropy": "What it receives has {} bits of variety",
    "receiver_entropy": "Its choice of receivers has {} bits of variety",
    "sender_entropy": "Those who write to it have {} bits of variety",
    "channel_entropy": "Its choice of channels has {} bits of variety",
    "location_entropy": "The places where it chats have {} bits of variety",
}
_LEXICAL = {
    "characters": "Typed {} characters",
    "alphabetic": "Typed {} letters",
    "white_space": "Typed {} spaces",
    "words": "Wrote {} words",
    "characters_in_words": "Its words hold {} characters in all",
    "word_length": "Its words are {} characters long on average",
    "words_a_message": "Its messages are {} words long on average",
    "characters_a_message": "Its messages are {} characters long on average",
    "different_words": "Used {} different words",
}
_FROM_OTHERS = {*_NETWORK, "received", "senders", "r_received", "f_index", "received_text_entropy", "sender_entropy"}


class PublishedMeter(MessagePictures):
    def learn(self, events: Events) -> Learned:
        sample = events.sample()
        channels = (
            sample["channel"].drop_nulls() if "channel" in sample.columns else pl.Series("channel", [], pl.String)
        )
        commonest = channels.value_counts().sort("count", "channel", descending=[True, False])["channel"]
        return {"channels": commonest.head(MOST_CHANNELS).to_list(), "terms": _vocabulary(events, sample)}

    def features(self, learned: Learned) -> Sequence[Feature]:
        def numbered(name: str, items: Sequence[str], sentence: str, family: str = "text") -> list[Feature]:
            show = percent if family == "text" else number
            return [
                Feature(f"{name}_{place}", family, sentence % QUOTE, show, term=item)
                for place, item in enumerate(items)
            ]

        families = {"network": _NETWORK, "descriptive": _DESCRIPTIVE, "diversity": _DIVERSITY, "text": _LEXICAL}
        return [
            *(
                Feature(name, family, sentence, batch=name in _FROM_OTHERS)
                for family, sentences in families.items()
                for name, sentence in sentences.items()
            ),
            *numbered("channel", learned["channels"], "Sent {} messages in the channel “%s”", "descriptive"),
            Feature("short_messages", "text", "{} of its messages have three words or fewer", percent),
            *numbered("character", CHARACTERS, "{} of its characters are “%s”"),
            *numbered("function_word", FUNCTION_WORDS, "{} of its words are “%s”"),
            *numbered("term", learned["terms"], "Writes “%s” at a rate of {} of its words"),
        ]

    def measure_part(self, learned: Learned, rows: pl.DataFrame) -> Measures:
        """The features of what each account sent."""
        rows = rows.filter(pl.len().over("account") >= FEWEST_MESSAGES)
        offsets = run_offsets(rows, "account")
        sizes, owner = np.diff(offsets), owners(offsets)
        columns = {"sent": sizes, **_text(learned["terms"], rows["text"], offsets)}
        for column in ("text", "receiver", "channel", "location"):
            if column in rows.columns:
                total, distinct, columns[f"{column}_entropy"] = _variety(owner, rows[column], len(sizes))
                columns |= {f"{column}s": distinct, f"each_{column}": total / distinct.clip(min=1)}
        columns |= {"r_sent": columns["each_text"], "t_index": columns.get("each_receiver", 0 * sizes)}
        if "channel" in rows.columns:
            for place, channel in enumerate(learned["channels"]):
                columns[f"channel_{place}"] = np.bincount(owner, rows["channel"].eq_missing(channel), len(sizes))
        names = [feature.name for feature in self.features(learned)]
        values = {name: columns.get(name, 0 * sizes).astype(np.float32) for name in names}
        accounts = rows["account"].gather(offsets[:-1])
        return Measures(
            pl.DataFrame({"account": accounts, **values}), pl.DataFrame({"account": accounts, "size": sizes})
        )

    def measure(self, events: Events, learned: Learned) -> Measures:
        own = super().measure(events, learned)
        if "receiver" not in events.columns:
            return own
        received = events.by_account.rekey(_addressed, "receiver", ["account", "receiver", "text"]).gather(_received)
        windows = own.windows
        for others in (received, network.centralities(network.links(events))):
            windows = windows.update(others.with_columns(pl.exclude("account").cast(pl.Float32)), on="account")
        return Measures(windows.sort("account"), own.accounts)


def _variety(owner: np.ndarray, values: pl.Series, runs: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each run: how many values it has, how many different ones, and their entropy in bits."""
    counted = pl.DataFrame({"run": owner, "value": values}).drop_nulls().group_by("run", "value").len()
    run, counts = (column.to_numpy() for column in counted.select("run", "len").sort("run", "len"))
    total = np.bincount(run, counts, runs)
    shares = counts / total[run]
    return total, np.bincount(run, minlength=runs), np.bincount(run, -shares * np.log2(shares), runs)


def _addressed(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.drop_nulls("receiver").with_columns(pl.col("account", "text").hash())


def _received(rows: pl.DataFrame) -> pl.DataFrame:
    accounts = rows["receiver"].unique().sort()
    owner = accounts.search_sorted(rows["receiver"]).to_numpy()
    total, senders, sender_entropy = _variety(owner, rows["account"], len(accounts))
    _, texts, text_entropy = _variety(owner, rows["text"], len(accounts))
    columns = {"received": total, "senders": senders, "f_index": total / senders, "r_received": total / texts}
    return pl.DataFrame(
        {"account": accounts, **columns, "sender_entropy": sender_entropy, "received_text_entropy": text_entropy}
    )


def _text(terms: Sequence[str], texts: pl.Series, offsets: np.ndarray) -> Columns:
    split, sizes = _split_words(texts, offsets), np.diff(offsets)
    runs, writer = len(sizes), owners(split.starts[offsets])
    kinds, count = split.characters[:, ASCII:], np.diff(split.starts[offsets])
    characters, in_words = kinds.sum(axis=1), np.bincount(writer, split.spans[:, 2], runs)
    different = pl.Series(split.keys * GOLDEN + writer).arg_unique().to_numpy()
    first, pairs = split.pairs()
    wanted = _term_keys([*FUNCTION_WORDS, *terms])
    rates = (_counts(wanted, split.keys, writer, runs) + _counts(wanted, pairs, writer[first], runs)) / count.clip(
        min=1
    )
    names = [f"function_word_{place}" for place in range(len(FUNCTION_WORDS))]
    names += [f"term_{place}" for place in range(len(terms))]
    return {
        "characters": characters,
        "alphabetic": kinds[:, : c.WIDE + 1].sum(axis=1),
        "white_space": kinds[:, [c.SPACE, c.NEWLINE]].sum(axis=1),
        "words": count,
        "characters_in_words": in_words,
        "word_length": in_words / count.clip(min=1),
        "words_a_message": count / sizes,
        "characters_a_message": characters / sizes,
        "different_words": np.bincount(writer[different], minlength=runs),
        "short_messages": np.bincount(owners(offsets), np.diff(split.starts) <= SHORT_WORDS, runs) / sizes,
        **{
            f"character_{place}": split.characters[:, ord(character)] / characters.clip(min=1)
            for place, character in enumerate(CHARACTERS)
        },
        **dict(zip(names, rates, strict=True)),
    }


def _term_keys(terms: Sequence[str]) -> np.ndarray:
    split = _split_words(pl.Series(terms), np.array([0, len(terms)]))
    keys = split.keys[split.starts[:-1]]
    keys[np.diff(split.starts) == 2] = split.pairs()[1]
    return keys


def _counts(wanted: np.ndarray, keys: np.ndarray, writer: np.ndarray, runs: int) -> np.ndarray:
    """How often each run has each of the wanted keys, one row a key."""
    distinct, row = np.unique(wanted, return_inverse=True)
    place = pl.Series(keys).replace_strict(distinct, np.arange(len(distinct)), default=len(distinct)).to_numpy()
    counts = np.bincount(place * runs + writer, minlength=(len(distinct) + 1) * runs)
    return counts.reshape(len(distinct) + 1, runs)[row].astype(np.float32)


def _vocabulary(events: Events, sample: pl.DataFrame) -> list[str]:
    """The commonest words and pairs of words, without players' names."""
    offsets = run_offsets(sample, "account")
    split = _split_words(sample["text"], offsets)
    writer, (first, pairs) = owners(split.starts[offsets]), split.pairs()
    single = pl.DataFrame({"key": split.keys, "writer": writer, "at": np.arange(len(writer)), "size": 1})
    double = pl.DataFrame({"key": pairs, "writer": writer[first], "at": first, "size": 2})
    commonest = (
        pl.concat([single, double])
        .group_by("key")
        .agg(pl.len(), pl.col("at", "size").min(), users=pl.col("writer").n_unique())
        .filter(pl.col("users") >= FEWEST_USERS)
        .sort("len", "key", descending=True)
        .head(MOST_TERMS)
    )
    terms = [" ".join(map(split.text, range(at, at + size))) for at, size in commonest.select("at", "size").rows()]
    mentions = Mentions.in_table("chat", events, terms)
    return [term for term in terms if mentions.redacted(term, reader="") == term]


class _Words(NamedTuple):
    keys: np.ndarray
    """A hash of each word that ignores case and accents."""
    spans: np.ndarray
    """Its first byte in `raw`, the byte after its last, and its number of characters."""
    starts: np.ndarray
    """Where each message's words start, then the number of words."""
    raw: np.ndarray
    characters: np.ndarray
    """For each run of messages, its count of each ASCII character (letters in either case), then of each kind."""

    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The first word of each two that follow each other in a message, and a hash of the two."""
        first = np.flatnonzero(np.diff(owners(self.starts)) == 0)
        return first, self.keys[first] * GOLDEN + self.keys[first + 1]

    def text(self, word: int) -> str:
        return self.raw[self.spans[word, 0] : self.spans[word, 1]].tobytes().decode()


def _split_words(texts: pl.Series, offsets: np.ndarray) -> _Words:
    """In scripts without spaces, each ideograph or kana is a word."""
    raw, ends = utf8(texts)
    most = (ends[-1] - ends[0]) // 2 + len(texts)
    keys, spans = np.zeros(most, np.int64), np.zeros((most, 3), np.int64)
    starts, characters = np.zeros(len(ends), np.int64), np.zeros((len(offsets) - 1, ASCII + c.KINDS), np.int32)
    _split(raw, ends, owners(offsets), c.character_table(), keys, spans, starts, characters)
    return _Words(keys[: starts[-1]], spans[: starts[-1]], starts, raw, characters)


@kernel
def _split(
    raw: np.ndarray,
    ends: np.ndarray,
    run_of: np.ndarray,
    table: np.ndarray,
    keys: np.ndarray,
    spans: np.ndarray,
    starts: np.ndarray,
    characters: np.ndarray,
) -> None:
    word = -1
    for message, run in enumerate(run_of):
        at, inside = ends[message], False
        while at < ends[message + 1]:
            code, after = code_at(raw, at)
            entry = entry_of(table, code)
            kind, plain = entry >> c.KIND_SHIFT, entry & c.CODE_MASK
            characters[run, ASCII + kind] += 1
            if code < ASCII:
                characters[run, plain] += 1
            alone = kind == c.WIDE and not _FIRST_HANGUL <= code <= c.LAST_CODE
            if kind <= c.DIGIT:
                if alone or not inside:
                    word += 1
                    spans[word, 0] = at
                keys[word] = (keys[word] ^ (code if kind == c.DIGIT else plain)) * HASH_PRIME
                spans[word, 1] = after
                spans[word, 2] += 1
            at, inside = after, kind <= c.DIGIT and not alone
        starts[message + 1] = word + 1
