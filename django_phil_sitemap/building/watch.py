"""Keeps building, so that any change is soon served, however it was made."""

import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from typing import Any

from django.apps import apps
from django.core.cache import caches
from django.core.cache.backends.locmem import LocMemCache
from django.db import connections, reset_queries

from ..report import Report, SiteReport
from ..storage.ids import ID
from ..storage.published import Published
from .asked import check_asked
from .build import Build, BuildState
from .options import BuildOptions, chosen_sites, one_error
from .running import abandoned_on_failure, render, send_signal

# The watcher rests at least this many times as long as it works.
_REST = 9
# How often a pass reads every stored file, so that a damaged one is repaired within the hour.
_CHECK_AFTER = timedelta(minutes=25)
# What differs between two messages about one cause: ids, and any word with a digit in it.
_PARTICULARS = re.compile(rf"{ID}[\w.]*|\b[0-9A-Za-z]*[0-9][0-9A-Za-z,]*")


@dataclass
class _Subject:
    """What is remembered of a site, or of the list of sites, from one pass to the next."""

    published: Published = field(default_factory=Published)
    checked_at: float = float("-inf")
    # A site that fails rests by itself, so that the time it wastes delays no other.
    resting_until: float = float("-inf")
    is_failing: bool = False
    said: set[str] = field(default_factory=set)

    def news(self, messages: Iterable[str]) -> list[str]:
        """Those whose cause has not been mentioned. It notes that they now have been."""
        causes = _by_cause(messages)
        fresh = [message for cause, message in causes.items() if cause not in self.said]
        self.said.update(causes)
        return fresh

    def forget_all_but(self, messages: Iterable[str]) -> None:
        """The other causes have gone away, so they are news if they come back."""
        self.said.intersection_update(_by_cause(messages))


class _Pass(Build):
    """A build that goes no further than it must when it has found no change."""

    def __init__(self, state: BuildState, last: Published) -> None:
        super().__init__(state)
        self.published = self._last = last
        self.has_followed_up = False

    def follow_up(
        self, before: Published, live_pages: Callable[[], list[str]] | None = None
    ) -> None:
        if self.state.checks_files or self.published.read.keys() != self._last.read.keys():
            super().follow_up(before)
            self.has_followed_up = True


class Watcher:
    """`show` is given the report of each site that changed, and `warn` each thing that is wrong."""

    def __init__(
        self,
        options: BuildOptions,
        base_url: str | None,
        processes: int,
        show: Callable[[SiteReport], object],
        warn: Callable[[str], object],
    ) -> None:
        self._options = options
        self._base_url = base_url
        self._processes = processes
        self._show = show
        self._warn = warn
        self._project = _Subject()
        self._sites: dict[str, _Subject] = {}

    def run(self, every: timedelta) -> None:
        """Once it has begun, only KeyboardInterrupt ends it."""
        self._find_sites()
        if self._sites:
            check_asked(self._sites, self._options)
        while True:
            seconds = self.make_pass()
            time.sleep(max(every.total_seconds(), _REST * seconds))

    def make_pass(self) -> float:
        """Builds each site, and returns the seconds that those took which did not fail."""
        _forget_what_django_keeps()
        self._find_sites()
        changed, seconds = Report([]), 0.0
        for url, site in self._sites.items():
            if (began := time.monotonic()) < site.resting_until:
                continue
            report = self._build(url, site)
            took = time.monotonic() - began
            if site.is_failing:
                site.resting_until = time.monotonic() + _REST * took
            else:
                seconds += took
            if report.published and report.changed:
                changed.sites.append(report)
                self._show(report)
        if changed.sites:
            said = len(changed.sites[-1].warnings)
            send_signal(changed)
            for warning in changed.sites[-1].warnings[said:]:
                self._warn(warning)
        _release_connections()
        return seconds

    def _find_sites(self) -> None:
        """While they cannot be listed, the last list stands."""
        try:
            with one_error():
                urls = chosen_sites(self._base_url)
        except Exception as error:
            self._tell("The list of sites", self._project, str(error), [])
        else:
            self._sites = {url: self._sites.get(url) or _Subject() for url in urls}
            self._tell("The list of sites", self._project, None, [])
            self._project.forget_all_but([])

    def _build(self, url: str, site: _Subject) -> SiteReport:
        began = time.monotonic()
        checks = site.is_failing or began > site.checked_at + _CHECK_AFTER.total_seconds()
        state = BuildState(url, self._options, checks_files=checks)
        build = _Pass(state, Published() if checks else site.published)
        report = build.report
        try:
            made = render(build, self._processes)
            if report.left_live:
                build.abandon()
            else:
                with abandoned_on_failure(build):
                    build.step(partial(build.publish, made))
        except Exception as error:
            report.error = report.error or f"{type(error).__name__}: {error}"
        site.published = build.published
        if checks:
            site.checked_at = began
        warnings = [f"Skipped {reason}" for reason in report.skipped_rows]
        warnings += [f"Left out a value of {reason}" for reason in report.dropped_values]
        warnings += report.warnings
        self._tell(report.base_url, site, report.error, warnings)
        # A pass that stopped early cannot tell that a cause has gone away.
        if build.has_followed_up and not report.error:
            site.forget_all_but(warnings)
        return report

    def _tell(self, name: str, subject: _Subject, error: str | None, warnings: list[str]) -> None:
        if subject.is_failing and not error:
            self._warn(f"{name} has recovered.")
        subject.is_failing = bool(error)
        failures = [f"{name} failed, and will be tried again. {error}"] if error else []
        for message in subject.news(failures + warnings):
            self._warn(message)


def _by_cause(messages: Iterable[str]) -> dict[str, str]:
    return {_PARTICULARS.sub("", message): message for message in messages}


def _release_connections() -> None:
    """As after a request, so that a restart is survived and DEBUG's log is emptied."""
    reset_queries()
    for connection in connections.all(initialized_only=True):
        if not connection.in_atomic_block:
            connection.close_if_unusable_or_obsolete()


def _forget_what_django_keeps() -> None:
    """An edit in another process cannot clear these, and Wagtail, for one, caches its sites."""
    for cache in caches.all():
        if isinstance(cache, LocMemCache):
            cache.clear()
    if apps.is_installed("django.contrib.sites"):
        sites: Any = apps.get_model("sites.Site").objects
        sites.clear_cache()
