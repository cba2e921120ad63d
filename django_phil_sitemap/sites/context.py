"""Runs work as a request to a site would see the project.

It gets a new thread, so that the state which middleware leaves in thread-locals dies with it.
"""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager
from contextvars import Context, ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from django.conf import settings
from django.core.cache import caches
from django.db import connections
from django.urls import get_urlconf

from ..conf import conf
from .requests import through_middleware

if TYPE_CHECKING:
    from .site import Site


T = TypeVar("T")


class _Visit(NamedTuple):
    site: "Site"
    urlconf: Any
    # A forked process has new connections, which the middleware has not seen.
    process: int


_visit: ContextVar[_Visit | None] = ContextVar("visit", default=None)


def as_site(site: "Site", work: Callable[[], T]) -> T:
    """The result of `work`, run for this site. Calls can be nested.

    It may run on another thread, so it must finish its queries before it returns.
    """
    visit = _visit.get()
    if visit and visit.site == site and visit.process == os.getpid():
        return _inside(site, visit.urlconf, work)
    if site.needs_request:
        return on_own_thread(partial(_enter, site, work))
    return _inside(site, site.urlconf, work)


def urlconf_of(site: "Site") -> Any:
    """The URLconf that a site is known to have, without asking the middleware."""
    visit = _visit.get()
    # The domain of another language has the routes of the site that links to it.
    known = visit if visit and (visit.site == site or not site.urlconf) else site
    return known.urlconf or getattr(settings, "ROOT_URLCONF", None)


def _enter(site: "Site", work: Callable[[], T]) -> T:
    # What the work raises is kept from the middleware, which would answer it with a 500.
    outcome: Future[T] = Future()

    def view() -> None:
        settle(outcome, partial(_inside, site, get_urlconf(), work))

    if context := conf.site_context:
        with context(site.base_url):
            view()
    elif getattr(settings, "ROOT_URLCONF", None):
        through_middleware(site, view)
    else:
        view()  # The project only exports its files, and could answer no request.
    return outcome.result()


def _inside(site: "Site", urlconf: Any, work: Callable[[], T]) -> T:
    token = _visit.set(_Visit(site, urlconf, os.getpid()))
    try:
        with site.pinned():
            return work()
    finally:
        _visit.reset(token)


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
        import ctypes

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
