"""What a process remembers for a short time. Bounded, so requests cannot grow it."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

from django.core.signals import setting_changed

V = TypeVar("V")
_memos: list["Memo[Any]"] = []


class Memo(Generic[V]):
    def __init__(self, seconds: float, size: int) -> None:
        self.seconds = seconds
        self._size = size
        self._values: dict[Hashable, tuple[float, V]] = {}
        self._guard = threading.Lock()
        self._locks: WeakValueDictionary[Hashable, threading.RLock] = WeakValueDictionary()
        _memos.append(self)

    def get(self, key: Hashable) -> V | None:
        expires, value = self._values.get(key, (0.0, None))
        return value if time.monotonic() < expires else None

    def set(self, key: Hashable, value: V) -> None:
        with self._guard:
            self._values.pop(key, None)
            self._values[key] = time.monotonic() + self.seconds, value
            if len(self._values) > self._size:
                del self._values[next(iter(self._values))]

    def forget(self, key: Hashable) -> None:
        with self._guard:
            self._values.pop(key, None)

    def lock(self, key: Hashable) -> threading.RLock:
        with self._guard:
            return self._locks.setdefault(key, threading.RLock())

    def fetch(self, key: Hashable, compute: Callable[[], V]) -> V:
        """The value, computed by one thread while the others wait for it."""
        value = self.get(key)
        if value is None:
            with self.lock(key):
                value = self.get(key)
                if value is None:
                    self.set(key, value := compute())
        return value


def forget_everything(**kwargs: object) -> None:
    for memo in _memos:
        memo._values = {}


setting_changed.connect(forget_everything)
