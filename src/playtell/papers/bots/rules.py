"""The rule classifier of Kapadnis et al., section 5.5. The paper names the signs; the cut-offs are playtell's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from playtell.signals import Feature

SIGNS_OF_A_BOT = 3
_CLEARS = -100


@dataclass(frozen=True)
class Rule:
    feature: str
    holds: Callable[[np.ndarray], np.ndarray]
    """A missing value (NaN) meets no rule."""
    signs: int = 1


def _is_set(flag: np.ndarray) -> np.ndarray:
    return flag > 0


def _count_above(count: float) -> Callable[[np.ndarray], np.ndarray]:
    """The profile meter holds counts and rates as logarithms."""
    return lambda value: value > np.float32(np.log1p(count))


PROFILE_RULES = (
    Rule("age", lambda value: value < np.log1p(365)),
    Rule("screen_name_digits", _is_set),
    Rule("reposts", _is_set),
    Rule("posts_a_day", _count_above(50)),
    Rule("mutual_following", _count_above(2_000)),
    Rule("posts_per_follower", lambda value: value > np.log(20)),
    Rule("description_length", lambda value: value == 0),
    Rule("default_profile_image", _is_set),
    Rule("promotes", _is_set),
    Rule("named_bot", _is_set, SIGNS_OF_A_BOT),
    Rule("verified", _is_set, _CLEARS),
    Rule("lists", _count_above(16_000), _CLEARS),
)
CHAT_RULES = (
    Rule("copied", lambda share: share > 0.2),
    Rule("short_messages", lambda share: share > 0.8),
)


def signs(features: Sequence[Feature], x: np.ndarray) -> np.ndarray:
    """What each column of `x` counts against each account."""
    rules = {rule.feature: rule for rule in (*PROFILE_RULES, *CHAT_RULES)}
    counted = np.zeros(x.shape, np.float32)
    for place, feature in enumerate(features):
        counted[:, place] = rules[feature.name].signs * rules[feature.name].holds(x[:, place])
    return counted


def rule_log_odds(features: Sequence[Feature], x: np.ndarray) -> np.ndarray:
    """Above zero from three signs on. Cleared accounts rank below those with no sign."""
    return signs(features, x).sum(axis=1, dtype=float).clip(-1) - (SIGNS_OF_A_BOT - 0.5)
