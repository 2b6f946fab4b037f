"""Work that threads share: the first to ask does it, and the others wait for the result."""

from collections.abc import Callable, Hashable
from threading import RLock
from typing import Any, Generic, Self, TypeVar, overload

Value = TypeVar("Value")


class Memo:
    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, RLock] = {}

    def __call__(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        with self._locks.setdefault(key, RLock()):
            if key not in self._values:
                self._values[key] = compute()
        return self._values[key]


class cached_property(Generic[Value]):
    """With a lock for each object. That of `functools` has one for the whole class in Python 3.11, so that threads
    take turns even on different parts, and none later, so that they do the same work twice."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type) -> Value: ...
    def __get__(self, instance: object, owner: type) -> Self | Value:
        if instance is None:
            return self
        held, name = vars(instance), self._compute.__name__
        with held.setdefault(f"{name} lock", RLock()):
            if name not in held:
                held[name] = self._compute(instance)
        held.pop(f"{name} lock", None)
        return held[name]
