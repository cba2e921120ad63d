"""Runs work on a new thread, so that the state it leaves in thread-locals dies with it."""

import ctypes
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager
from contextvars import Context
from functools import partial
from typing import Any, TypeVar

from django.core.cache import caches
from django.db import connections

T = TypeVar("T")


def on_own_thread(work: Callable[[], T]) -> T:
    """Waits for the result. To the caller it is a plain call, which raises what `work` does."""
    outcome: Future[T] = Future()
    # The thread holds them all: if it forked and the child freed one, that could end its session.
    callers: list[Any] = list(connections.all(initialized_only=True))
    with ExitStack() as stack:
        lent = [each for each in callers if _must_be_lent(each)]
        for each in callers:
            stack.enter_context(_kept(each))
        run = partial(settle, outcome, partial(_with_connections, lent, work))
        thread = threading.Thread(
            target=lambda held: Context().run(run), args=[callers], name="sitemap", daemon=True
        )
        try:
            thread.start()
            wait([outcome])
        except BaseException:
            _interrupt(thread, outcome)
            raise
        thread.join()
    return outcome.result()


def settle(outcome: "Future[T]", work: Callable[[], T]) -> None:
    try:
        outcome.set_result(work())
    except BaseException as error:
        outcome.set_exception(error)


def _interrupt(thread: threading.Thread, outcome: "Future[Any]") -> None:
    """Passes on Ctrl-C or a time limit, which only the main thread gets. A second ends the wait."""
    if thread.ident and not outcome.done():
        ident, error = ctypes.c_ulong(thread.ident), ctypes.py_object(KeyboardInterrupt)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, error)
        while thread.is_alive() and not outcome.done():
            wait([outcome], timeout=0.1)


def _must_be_lent(connection: Any) -> bool:
    """Whether a second connection would see other rows, or wait for this one to leave a pool."""
    return connection.connection is not None and bool(
        connection.in_atomic_block
        or not connection.autocommit
        or (connection.vendor == "sqlite" and connection.is_in_memory_db())
        or connection.settings_dict["OPTIONS"].get("pool")
    )


@contextmanager
def _kept(connection: Any) -> Iterator[None]:
    """Lets another thread use a connection, then gives it back the tenant it had."""
    with ExitStack() as stack:
        if hasattr(connection, "set_tenant"):
            # Lent or not: this also drops the content types that the other tenant left cached.
            public = getattr(connection, "include_public_schema", True)
            stack.callback(connection.set_tenant, connection.tenant, public)
        connection.inc_thread_sharing()
        stack.callback(connection.dec_thread_sharing)
        yield


def _with_connections(lent: list[Any], work: Callable[[], T]) -> T:
    for each in lent:
        connections[each.alias] = each
    try:
        return work()
    finally:
        for each in lent:
            del connections[each.alias]
        connections.close_all()
        caches.close_all()
