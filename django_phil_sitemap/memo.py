"""What a process remembers for a short time. Bounded, so requests cannot grow it."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any

from django.core.signals import setting_changed

_memos: list[Memo[Any]] = []


class Memo[V]:
    """Values by key. The oldest go once the weights, one each by default, pass `size`."""

    def __init__(self, seconds: float, size: int, weigh: Callable[[V], int] = lambda _: 1) -> None:
        self.seconds = seconds
        self._size = size
        self._weigh = weigh
        self._values: dict[Hashable, tuple[float, int, V]] = {}
        self._computing: dict[Hashable, Future[V]] = {}
        self._guard = threading.RLock()
        _memos.append(self)

    def get(self, key: Hashable) -> V | None:
        expires, _, value = self._values.get(key, (0.0, 0, None))
        return value if time.monotonic() < expires else None

    def set(self, key: Hashable, value: V, seconds: float | None = None) -> None:
        expires = time.monotonic() + (self.seconds if seconds is None else seconds)
        with self._guard:
            self._values.pop(key, None)
            self._values[key] = expires, self._weigh(value), value
            excess = sum(weight for _, weight, _ in self._values.values()) - self._size
            while excess > 0:
                excess -= self._values.pop(next(iter(self._values)))[1]

    def forget(self, key: Hashable) -> None:
        """Also disowns a computation that is under way, since it may have read the old state."""
        with self._guard:
            self._values.pop(key, None)
            self._computing.pop(key, None)

    def clear(self) -> None:
        self._values, self._computing = {}, {}

    def fetch(
        self, key: Hashable, compute: Callable[[], V], lasts: Callable[[V], float] | None = None
    ) -> V:
        """The value, computed by one thread. Those that wait share its result or its exception.

        `lasts` gives the seconds to keep a value for, in place of the usual time.
        """
        with self._guard:
            if (known := self.get(key)) is not None:
                return known
            mine: Future[V] = Future()
            outcome = self._computing.setdefault(key, mine)
        if outcome is not mine:
            return outcome.result()
        try:
            mine.set_result(value := compute())
            seconds = lasts(value) if lasts else self.seconds
            with self._guard:
                if seconds and self._computing.get(key) is mine:
                    self.set(key, value, seconds)
            return value
        except BaseException as error:
            if not mine.done():
                mine.set_exception(error)
            raise
        finally:
            with self._guard:
                if self._computing.get(key) is mine:
                    del self._computing[key]


def forget_everything(**kwargs: object) -> None:
    for memo in _memos:
        memo.clear()


setting_changed.connect(forget_everything)
