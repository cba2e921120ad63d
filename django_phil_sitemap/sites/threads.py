"""Runs work on a new thread, which has none of the caller's thread-locals or context variables.

What middleware leaves in them dies with that thread, so the caller notices nothing either.
"""

import asyncio
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import Context
from functools import cache

from asgiref.sync import SyncToAsync
from django.core.cache import caches

from .connections import ThreadConnections

# How soon a signal is noticed where it cannot end a wait, and how long a cancelled query is given.
_SECONDS_TO_STOP = 0.25


def on_own_thread[T](work: Callable[[], T], committed_only: bool = False) -> T:
    """To the caller this is a plain call, which raises what `work` does.

    Ctrl-C or a time limit ends the wait. The thread is abandoned, and fails at its next query.
    """
    databases = ThreadConnections(committed_only)
    loop = _current_event_loop()
    outcome: Future[T] = Future()

    def run() -> T:
        databases.install()
        if loop:
            _use_event_loop(loop)
        try:
            return work()
        finally:
            caches.close_all()

    thread = threading.Thread(
        target=settle, args=[outcome, run], name="sitemap", daemon=True, context=Context()
    )
    try:
        with databases.shared():
            thread.start()
            while not outcome.done():
                wait([outcome], _SECONDS_TO_STOP)
            thread.join()
    except BaseException:
        databases.cancel_queries()
        wait([outcome], _SECONDS_TO_STOP)
        raise
    finally:
        outcome.add_done_callback(lambda _: databases.release())
    return outcome.result()


def settle[T](outcome: Future[T], work: Callable[[], T]) -> None:
    """Gives the future the result of `work`, or its exception."""
    try:
        outcome.set_result(work())
    except BaseException as error:
        outcome.set_exception(error)


def use_a_lasting_event_loop() -> None:
    """Keeps this thread's async_to_sync() from making a new event loop for each call.

    A client that async middleware holds, such as that of Redis, works only on the loop where it
    was first used. Under ASGI that is the server's.
    """
    _use_event_loop(_current_event_loop() or _background_loop(os.getpid()))


def _current_event_loop() -> asyncio.AbstractEventLoop | None:
    """The loop that async_to_sync() would use. asgiref has no public way to read or set it."""
    known = vars(SyncToAsync.threadlocal)
    loop: asyncio.AbstractEventLoop | None = known.get("main_event_loop")
    if loop and known.get("main_event_loop_pid") == os.getpid() and not loop.is_closed():
        return loop
    return None


def _use_event_loop(loop: asyncio.AbstractEventLoop) -> None:
    vars(SyncToAsync.threadlocal).update(main_event_loop=loop, main_event_loop_pid=os.getpid())


@cache
def _background_loop(process: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="sitemap-loop", daemon=True).start()
    return loop
