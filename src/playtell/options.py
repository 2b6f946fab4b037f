"""The options that choose what is asked and how. The command line and the Python API share their names."""

from collections.abc import Collection
from dataclasses import dataclass, field

from playtell.errors import InputError
from playtell.rules import Rules

DEFAULT_METHOD = "default"
REVIEW_FACTOR = 10
"""This many times the false-alarm budget may reach `review`."""
_OF_PUBLISHED_METHODS = ("families", "select", "threshold", "classifier", "tau", "theta", "gamma", "lambda_", "inputs")


@dataclass(frozen=True)
class Options:
    only: tuple[str, ...] = ()
    """The questions to ask. Empty asks every question that the logs can answer."""
    method: str | None = None
    """A published method. Unset, `scan` and `train` use playtell's own and `evaluate` compares all but `lstm`."""
    false_alarms: float = 0.001
    like: str | None = None
    """List the accounts that play most like this one."""
    rules: Rules = field(default_factory=Rules)
    """Given as a file, or as its entries."""

    # Options of the published methods. Unset means the method's own default.
    families: tuple[str, ...] = ()
    select: str | None = None
    threshold: float | None = None
    classifier: str | None = None
    tau: float | None = None
    theta: int | None = None
    gamma: float | None = None
    lambda_: float | None = None
    inputs: str | None = None
    repeats: int | None = None
    folds: int | None = None

    def __post_init__(self) -> None:
        for name in ("only", "families"):
            value = getattr(self, name) or ()
            words = value.split(",") if isinstance(value, str) else value
            object.__setattr__(self, name, tuple(word.strip().lower() for word in words if word.strip()))
        object.__setattr__(self, "rules", Rules.of(self.rules))
        if not 0 < self.false_alarms <= 1 / REVIEW_FACTOR:
            raise InputError(f"--false-alarms is a share above 0 and at most 0.1, not {self.false_alarms}.")

    def check_families(self, known: Collection[str]) -> None:
        if unknown := [family for family in self.families if family not in known]:
            raise InputError(f"These logs have no feature family {unknown[0]!r}: choose from {', '.join(known)}.")

    def require_method(self) -> None:
        """A published method's option would otherwise be ignored in silence."""
        given = [name for name in _OF_PUBLISHED_METHODS if getattr(self, name) not in (None, ())]
        if given and self.method in (None, DEFAULT_METHOD):
            raise InputError(f"--{given[0].rstrip('_')} is an option of a published method: name one with --method.")
