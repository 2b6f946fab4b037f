"""Several passes in one visit to each part, during which they share what they derive from its rows."""

import hashlib
import io
import pickle
from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from threading import Lock
from typing import Any, TypeVar, cast

import polars as pl

from playtell.memo import cached_property

Derive = TypeVar("Derive", bound=Callable[..., Any])
Without = Callable[[Any, pl.Series], Any]

_visited: ContextVar[tuple[pl.DataFrame | None, dict[Hashable, Any]]] = ContextVar("visited")


@dataclass(frozen=True)
class AccountPass:
    function: Callable[[pl.DataFrame], Any]
    columns: list[str] | None
    without: Without | None

    @cached_property
    def key(self) -> bytes:
        pickler = _ByValue(pickled := io.BytesIO())
        pickler.fast = True  # Without its memo, two equal objects are written as one and the same would be.
        pickler.dump((self.function, self.columns))
        return hashlib.sha256(pickled.getbuffer()).digest()


class _ByValue(pickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        """A dataclass goes without what it has cached, which a pass adds to."""
        if is_dataclass(obj) and not isinstance(obj, type):
            return type(obj), tuple(getattr(obj, each.name) for each in fields(obj))
        return NotImplemented


def visit(functions: Sequence[Callable[[pl.DataFrame], Any]], rows: pl.DataFrame) -> list[Any]:
    token = _visited.set((rows, {}))
    try:
        return [function(rows) for function in functions]
    finally:
        _visited.reset(token)


def once_a_visit(derive: Derive) -> Derive:
    """For a function of a part's rows, and of hashable arguments after them. No pass may change its result."""

    @wraps(derive)
    def shared(rows: pl.DataFrame, *arguments: Hashable) -> Any:
        part, derived = _visited.get((None, {}))
        if rows is not part:
            return derive(rows, *arguments)
        if (key := (derive, *arguments)) not in derived:
            derived[key] = derive(rows, *arguments)
        return derived[key]

    return cast(Derive, shared)


class Expected:
    """Passes that will be asked for. The first that is takes the others along, and their results wait."""

    def __init__(self) -> None:
        self._passes: dict[bytes, AccountPass] = {}
        self._results: dict[bytes, list[Any]] = {}
        self._running = Lock()

    def add(self, coming: AccountPass) -> None:
        with self._running:
            if coming.key not in self._results:
                self._passes[coming.key] = coming

    def results(self, wanted: AccountPass, run: Callable[[list[AccountPass]], list[list[Any]]]) -> list[Any]:
        """`run` gives each part's results, in the order of the passes."""
        if wanted.columns is None:
            with self._running:
                if (self._passes or self._results) and (results := self._claimed(wanted, run)) is not None:
                    return results
        return [result for (result,) in run([wanted])]

    def _claimed(self, wanted: AccountPass, run: Callable[[list[AccountPass]], list[list[Any]]]) -> list[Any] | None:
        try:
            if wanted.key in self._passes:
                passes, self._passes = self._passes, {}
                self._results |= zip(passes, map(list, zip(*run(list(passes.values())), strict=True)), strict=True)
        except Exception:
            return None  # Each then goes alone, so that an error reaches only the question that it belongs to.
        return self._results.pop(wanted.key, None)
