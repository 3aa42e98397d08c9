"""A small cache for keys that are quick to compare and slow, or unable, to hash."""

from __future__ import annotations

import operator
from typing import Any, Callable, Generic, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class Recent(Generic[Key, Value]):
    """It takes no lock, which a fork could catch held. At worst two threads make the same value."""

    def __init__(self, most: int = 8, same: Callable[[Any, Any], bool] = operator.eq) -> None:
        self._most = most
        self._same = same
        self._entries: list[tuple[Key, Value]] = []

    def get(self, key: Key, make: Callable[[Key], Value]) -> Value:
        for known, value in self._entries:
            if self._same(known, key):
                return value
        value = make(key)
        self._entries = [(key, value), *self._entries][: self._most]
        return value
