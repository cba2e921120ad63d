"""Runs work as a request to a site would see the project."""

import os
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from django.conf import settings
from django.urls import get_urlconf

from ..conf import conf
from .requests import through_middleware
from .threads import on_own_thread, settle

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
