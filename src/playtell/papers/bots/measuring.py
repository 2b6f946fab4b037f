"""Each signal's published features, measured once a job however many methods use them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from playtell.detectors.base import Job
from playtell.detectors.bots.examples import Examples
from playtell.detectors.bots.study import Study
from playtell.errors import InputError
from playtell.papers.bots.rules import CHAT_RULES, PROFILE_RULES
from playtell.signals import Dataset, Learned, Meter, signal_named


@dataclass(frozen=True)
class Measured:
    signal: str
    meter: Meter
    learned: Learned
    examples: Examples
    notes: tuple[str, ...]

    def named(self, names: Collection[str]) -> "Measured":
        """With only these of the features."""
        wanted = [feature.name in names for feature in self.examples.features]
        if all(wanted):
            return self
        features = list(compress(self.examples.features, wanted))
        return replace(self, examples=replace(self.examples, features=features, x=self.examples.x[:, wanted]))


def published_signals(data: Dataset) -> list[str]:
    """The tables that the papers are about; without any, whichever can be measured."""
    return [each.name for each in data.signals if each.published] or [each.name for each in data.signals if each.meter]


def measure(job: Job, signal: str, learned: Learned | None = None) -> Measured:
    """By what a model `learned`, or else by what these logs teach."""
    return _measure_with(_meters(signal)[0], job, signal, learned)


def _meters(signal: str) -> list[Meter]:
    found = signal_named(signal)
    return [meter for meter in (found.published, found.meter) if meter]


def _measure_with(meter: Meter, job: Job, signal: str, learned: Learned | None = None) -> Measured:
    def measured() -> Measured:
        study = Study(job, signal, meter, learned)
        return Measured(signal, meter, study.learned, replace(study.examples, tells=()), tuple(study.notes))

    exempt = tuple(job.labels.accounts("exempt")) if job.labels else ()
    return job.data.once(("measured", meter, exempt), measured) if learned is None else measured()


def of_families(signals: Sequence[Measured], families: Collection[str]) -> list[Measured]:
    """Only the features of `families`, if any are named, and only the signals that have some."""
    known = dict.fromkeys(feature.family for each in signals for feature in each.examples.features)
    if unknown := [family for family in families if family not in known]:
        raise InputError(f"These logs have no feature family {unknown[0]!r}: choose from {', '.join(known)}.")
    kept = [each.named({f.name for f in each.examples.features if f.family in (families or known)}) for each in signals]
    return [each for each in kept if each.examples.features]


def for_rules(job: Job, learned: Learned | None) -> Measured:
    """The profile features that the rules name, with those of the account's chat if there is any."""
    profiles = measure(job, "profiles", learned).named({rule.feature for rule in PROFILE_RULES})
    own = profiles.examples
    for meter in _meters("chat") if "chat" in job.data.logs.tables else ():
        chat = _measure_with(meter, job, "chat").named({rule.feature for rule in CHAT_RULES}).examples
        # The quoted texts stay behind with the chat accounts.
        features = [replace(feature, quote=None) for feature in chat.features]
        values = chat.accounts.select(
            "account", **{feature.name: column for feature, column in zip(features, chat.by_account.T, strict=True)}
        )
        joined = own.accounts.select("account").join(values, on="account", how="left", maintain_order="left")
        columns = (joined[feature.name].to_numpy() for feature in features)
        own = replace(own, features=[*own.features, *features], x=np.column_stack([own.x, *columns]))
    return replace(profiles, examples=own)
