"""The options that say how files are to be read."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reading:
    encoding: str | None = None
