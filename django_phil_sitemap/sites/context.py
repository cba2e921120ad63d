"""Runs work as an anonymous request to a site would see the project."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

from django.urls import get_urlconf

from .connections import sees_uncommitted_rows
from .requests import TurnedAway, as_request
from .site import Site, Visit, current_visit
from .threads import on_own_thread


def as_site[T](site: Site, work: Callable[[], T], *, committed_only: bool = False) -> T:
    """The result of `work`, which sees nothing of whoever asked for it. Calls can be nested.

    It runs on another thread, so it must finish its queries before it returns. It sees the
    caller's open transaction unless `committed_only` is set.
    """
    if site.is_being_visited() and not (committed_only and sees_uncommitted_rows()):
        with site.pinned():
            return work()
    return on_own_thread(partial(_visit, site, work), committed_only)


def _visit[T](site: Site, work: Callable[[], T]) -> T:
    def run_with(urlconf: Any) -> T:
        current_visit.set(Visit(site, urlconf, os.getpid()))
        with site.pinned():
            return work()

    # Middleware that asks for the site's pages must not start one request after another.
    current_visit.set(Visit(site, site.urlconf, os.getpid()))
    try:
        outcome = as_request(site, lambda: run_with(get_urlconf()))
    except TurnedAway:
        if site.needs_request:
            raise
    else:
        return outcome.result()
    return run_with(site.urlconf)
