"""The keyboard features of the article on telling bots from people by their input: one row an account."""

from collections.abc import Sequence

import polars as pl

from playtell.signals.events import Learned
from playtell.signals.keys import layout
from playtell.signals.keys.meter import TypingPictures
from playtell.signals.keys.presses import presses_of
from playtell.signals.keys.rhythm import PAUSE
from playtell.signals.meter import Feature, Measures, duration, percent, whole_accounts
from playtell.signals.shared import segments

FEWEST_GAPS = 6
"""Few enough for a login form."""

FEATURES = (
    Feature("mean_hold", "holds", "Keys are held for {} on average", duration),
    Feature("hold_spread", "holds", "Key holds vary by {}", duration),
    Feature("hold_variation", "holds", "Key holds vary by {} of their average", percent),
    Feature("mean_gap", "gaps", "A key follows the one before after {} on average", duration),
    Feature("gap_spread", "gaps", "Gaps between keys vary by {}", duration),
    Feature("gap_variation", "gaps", "Gaps between keys vary by {} of their average", percent),
    Feature("pause_share", "pauses", "{} of key presses follow a pause of half a second", percent),
    Feature("corrections", "corrections", "{} of key presses are corrections", percent),
)


class PublishedKeys(TypingPictures):
    def features(self, learned: Learned) -> Sequence[Feature]:
        return FEATURES

    def measure_part(self, learned: Learned, rows: pl.DataFrame) -> Measures:
        presses = presses_of(rows).without_modifiers
        accounts = presses.accounts
        holds, gaps = (segments.moments(times, accounts) for times in (presses.hold, presses.gap))
        values = (
            *holds,
            holds[1] / (holds[0] + 0.001),
            *gaps,
            gaps[1] / (gaps[0] + 0.001),
            segments.means(segments.only(presses.gap > PAUSE, ~presses.opens), accounts),
            segments.means(segments.only(presses.role == layout.CORRECTION, presses.key > 0), accounts),
        )
        return whole_accounts(
            rows, presses.account_rows, segments.sums(~presses.opens, accounts) >= FEWEST_GAPS, FEATURES, values
        )
