"""The default chat features, gathered from one pass by account, one by room and one by text."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np
import polars as pl

from playtell.prose import listed
from playtell.signals.chat import (
    automation,
    context,
    copies,
    counts,
    forgeries,
    lines,
    reasons,
    style,
    templates,
    timing,
)
from playtell.signals.chat.evidence import MessagePictures
from playtell.signals.chat.groups import FEWEST_MESSAGES, MOST_MESSAGES, sameness, spaced
from playtell.signals.chat.text import MOST_CHARACTERS, decode, shortened
from playtell.signals.events import Events, Learned, run_offsets
from playtell.signals.meter import FORGED_ROWS, Columns, Counted, Feature, Measures, percent
from playtell.signals.shared.segments import means, owners

THIN_BYTES = 200
DOCUMENT_CHARACTERS = 4000
MOSTLY = 0.5
FEWEST_FOR_A_NORM = 20

VOLUME = [
    Feature("messages", "volume", "Sent {} messages", context=True),
    Feature("addressed", "context", "{} of {} messages are addressed to someone", percent),
    Feature("new_receivers", "context", "{} of {} messages go to someone it has not written to before", percent),
    Feature("one_channel", "places", "{} of {} messages are in one channel", percent),
    Feature("one_location", "places", "{} of {} messages are sent from one place", percent),
]
OWN_FEATURES = [*VOLUME, *templates.FEATURES, *style.FEATURES, *timing.FEATURES]
FEATURES = [*OWN_FEATURES, *context.FEATURES, *copies.FEATURES]
_OWN_QUOTES = sorted({feature.quote for feature in OWN_FEATURES if feature.quote})


class ChatMeter(MessagePictures):
    counts = True

    def learn(self, events: Events) -> Learned:
        return {"automation": msgspec.to_builtins(automation.Settings())}

    def for_labels(self, learned: Learned) -> Learned:
        """Wording that labels have taught shows even in one message."""
        return learned | {"fewest": 1}

    def tally(self, learned: Learned, alone: bool, rows: pl.DataFrame) -> pl.DataFrame:
        return lines.irregular_grains(rows)

    def count(self, events: Events, learned: Learned, population: Learned | None = None) -> Counted:
        settings = msgspec.convert(learned["automation"], automation.Settings)
        grains = pl.concat(self.tallies(events, learned, population))["grain"].to_numpy()
        clocks = population["clocks"] if population else lines.clocks_of(grains)
        marked = lines.marked(events, settings.matching, clocks, alone=population is not None)
        counted = counts.count(marked, settings)
        habits = (
            automation.Population(*population["habits"]) if population else automation.Population.of(counted, settings)
        )
        weighed = events.sizes.select("account", context.who()).join(
            automation.weigh(counted, settings, habits), on="who", maintain_order="left"
        )
        suspects = reasons.Suspects(events, marked, weighed, settings)
        return Counted(
            weighed.select("account", "nats", "cap", mark=pl.when(pl.col("flood_nats") > 0).then("key")),
            (settings.review, settings.flag),
            {"clocks": clocks, "habits": list(habits)},
            suspects.reasons,
            suspects.pictures,
        )

    def features(self, learned: Learned) -> Sequence[Feature]:
        return FEATURES

    def measure_part(self, learned: Learned, rows: pl.DataFrame) -> Measures:
        """The features that need no other account."""
        every = run_offsets(rows, "account")
        fewest = learned.get("fewest", FEWEST_MESSAGES)
        chosen, offsets = spaced(every, MOST_MESSAGES, fewest)
        sizes = np.diff(every)[np.diff(every) >= fewest]
        messages = rows.select(pl.col("^(text|receiver|channel|location)$"))[chosen]
        texts, characters = messages["text"], decode(messages)
        lengths = texts.str.len_chars().to_numpy().astype(np.float64)
        repetition, quoted = templates.measure(characters, texts.hash().to_numpy(), lengths, offsets)
        columns = {
            "messages": sizes,
            **_places(messages, offsets),
            **repetition,
            **style.measure(characters, lengths, offsets),
            **timing.measure(rows, chosen, lengths, offsets),
        }
        accounts, missing = rows["account"].gather(chosen[offsets[:-1]]), np.full(len(sizes), np.nan)
        values = {feature.name: columns.get(feature.name, missing).astype(np.float32) for feature in OWN_FEATURES}
        facts = {
            "size": sizes,
            "scant": sizes < FEWEST_MESSAGES,
            "read": np.diff(offsets),
            "compared": np.diff(offsets).clip(max=templates.COMPARED_MESSAGES),
            "pauses": np.nan_to_num(columns.get("pauses", missing)),
            **dict.fromkeys(["read_sampled", "pauses_sampled"], sizes > MOST_MESSAGES),
            "compared_sampled": sizes > templates.COMPARED_MESSAGES,
            # Bytes, so that an ideograph counts for the three letters that it is worth.
            "thin": means(texts.str.len_bytes().to_numpy(), offsets) * sizes < THIN_BYTES,
            "document": _documents(texts, lengths, offsets),
            **{
                name: shortened(texts.gather(pl.Series(quoted[name]).cast(pl.UInt32, strict=False)))
                for name in _OWN_QUOTES
            },
        }
        return Measures(pl.DataFrame({"account": accounts, **values}), pl.DataFrame({"account": accounts, **facts}))

    def measure(self, events: Events, learned: Learned) -> Measures:
        own = super().measure(events, learned)
        others = (
            own.windows.select(context.who())
            .join(context.measure(events), on="who", how="left", maintain_order="left")
            .join(copies.measure(events), on="who", how="left", maintain_order="left")
        )
        windows = own.windows.hstack(
            others.select(
                *(feature.name for feature in context.FEATURES),
                *(pl.col(feature.name).fill_null(0) for feature in copies.FEATURES),
            )
        )
        accounts = own.accounts.hstack(others.select(pl.col("marks").fill_null([]), "copied_text"))
        return Measures(windows, accounts, _notes(events, windows))

    def forge(self, learned: Learned, rows: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
        return forgeries.forge(rows, rng)

    def forgeries(
        self, events: Events, learned: Learned, accounts: pl.Series, most: int = FORGED_ROWS
    ) -> Measures | None:
        forged = super().forgeries(events, learned, accounts, most)
        if forged is None:
            return None
        kept = forged.accounts["forgery"] != forgeries.CALLER
        return replace(forged, windows=forged.windows.filter(kept), accounts=forged.accounts.filter(kept))


def _notes(events: Events, windows: pl.DataFrame) -> tuple[str, ...]:
    notes = []
    if "time" not in events.columns:
        notes.append("The chat has no times, so timers, daily rhythm and the speed of replies were not examined.")
    repeating = (windows["repeated_characters"] > MOSTLY).sum()
    if windows.height >= FEWEST_FOR_A_NORM and repeating > MOSTLY * windows.height:
        notes.append("Most accounts in this chat repeat themselves, so repetition alone does not stand out here.")
    if imitations := copies.imitations(events.names, events.sizes).rows():
        pairs = [f"{account} ({signs}) looks like {original}" for account, original, signs in imitations]
        notes.append(f"Names that imitate another by invisible or look-alike letters: {listed(pairs, 50, None)}.")
    return tuple(notes)


def _places(messages: pl.DataFrame, offsets: np.ndarray) -> Columns:
    def keys(column: str) -> np.ndarray:
        return messages[column].hash().to_numpy() * messages[column].is_not_null().to_numpy()

    columns = {
        f"one_{column}": sameness(keys(column), offsets).top
        for column in ("channel", "location")
        if column in messages.columns
    }
    if "receiver" in messages.columns:
        receivers = keys("receiver")
        columns["addressed"] = means(receivers != 0, offsets)
        columns["new_receivers"] = columns["addressed"] - sameness(receivers, offsets).repeats
    return columns


def _documents(texts: pl.Series, lengths: np.ndarray, offsets: np.ndarray) -> pl.Series:
    usual = means(lengths.clip(max=MOST_CHARACTERS), offsets) + 1
    chosen, runs = spaced(offsets, np.ceil(DOCUMENT_CHARACTERS / usual).astype(np.int64))
    chosen_lines = (
        texts.gather(chosen).str.head(MOST_CHARACTERS).to_frame().with_columns(run=pl.Series(owners(runs)).set_sorted())
    )
    return (
        chosen_lines.group_by("run", maintain_order=True)
        .agg(pl.col("text").str.join("\n"))["text"]
        .str.head(DOCUMENT_CHARACTERS)
    )
