"""refresh_sitemaps(): a build of only the units that hold some rows."""

import os
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property, partial
from typing import Any

from django.db import connections, router
from django.db.models import Model

from ..report import BuildError, Report
from ..sites.context import as_site
from ..storage import marks
from ..storage.manifest import Manifest
from ..storage.published import Published, read_published
from ..storage.updating import publish
from . import planning, verdict
from .build import Build, BuildState
from .changes import ChangedRows, Changes, checked_rows
from .options import chosen_sites, make_options, one_error
from .primary import reading_the_primary
from .results import Result, Task
from .running import abandoned_on_failure, conclude, log_warnings, noting
from .transactions import open_transactions

# A killed refresh slows the others until its mark expires. So the mark is short, and is renewed.
_LONGEST_PAUSE = timedelta(minutes=4)
_RENEW_AFTER_SECONDS = 30


class Refresh(Build):
    def __init__(self, state: BuildState, rows: ChangedRows) -> None:
        super().__init__(state)
        self._rows = rows
        self._marked_at = time.monotonic()

    @cached_property
    def changes(self) -> Changes:
        return Changes(self.renderer, self._rows, self.published.manifest)

    def drive(self) -> set[type[Model]]:
        """Takes every step, and returns the models that the site lists."""
        with reading_the_primary(self._rows):
            self.publish(self.judge(map(self.run, self.plan())))
            return self.changes.listed_models

    def plan(self) -> list[Task]:
        outset, state = self._begin(), self.state
        if not self.published.manifest.plans and not outset.running:
            return []  # The site is live, and any build will read the rows after this.
        state.id = outset.next_id(is_refresh=True)
        marks.mark(self.store, state.id, _LONGEST_PAUSE)
        # A build that announces its plan after this listing will see the mark.
        self.published = read_published(self.store, self.published)
        plans = sorted(self.published.manifest.plans)
        state.plan = plans[0] if plans else ""
        if outset.running:  # Or it will see that this refresh has been, even if it made nothing.
            state.settled = Manifest(newest_id=state.id)
        sections = self.changes.built_sections
        self._announce(planning.new_sections(self.published.manifest, plans, sections))
        is_alone = not outset.running
        return self._tasks(plans, lambda work: self.changes.add_to(work, self.store, is_alone))

    def _note_progress(self) -> None:
        if time.monotonic() > self._marked_at + _RENEW_AFTER_SECONDS:
            marks.check_marked(self.store, self.state.id)
            marks.mark(self.store, self.state.id, _LONGEST_PAUSE)
            self._marked_at = time.monotonic()

    def publish(self, made: Manifest) -> None:
        before = self.published
        if made.newest_id or any(made.units.values()):
            self.published = publish(self.store, self.state.id, made, before)
            self.report.published = before.exists and any(made.units.values())
        if self.state.id:
            self._unmark()
        self.follow_up(before, partial(self.changes.live_pages, before))

    @property
    def _needs_a_storage(self) -> bool:
        return False

    def _check(
        self, own: list[Result], made: Manifest, before: Published, after: Published
    ) -> None:
        """It is never refused for what it lost, since it was told that rows have changed."""
        verdict.check_refreshed_rows(own, after)
        verdict.check_index(self.site, after)


@dataclass
class _Request:
    """The refreshes that have been asked for with the same options, and that run as one."""

    options: tuple[str | None, str | os.PathLike[str] | None, bool]
    rows: dict[type[Model], dict[Any, None]] = field(default_factory=dict)
    report: Report = field(default_factory=lambda: Report([]))
    has_run: bool = False

    def add(self, model: type[Model], keys: Iterable[Any]) -> None:
        self.rows.setdefault(model, {}).update(dict.fromkeys(keys))

    def run(self) -> None:
        if self.has_run:
            return
        self.has_run = True
        base_url, export, notify = self.options
        rows = {model: list(keys) for model, keys in self.rows.items()}
        with one_error():
            options, urls = make_options((), export, notify=notify), chosen_sites(base_url)
        failures: list[BuildError] = []
        unlisted = set(rows)
        for url in urls:
            refresh = Refresh(BuildState(url, options), rows)
            self.report.sites.append(refresh.report)
            with noting(failures), abandoned_on_failure(refresh), refresh.recording():
                # Another transaction may still be open, and may yet be rolled back.
                unlisted -= as_site(refresh.site, refresh.drive, committed_only=True)
        if not failures:
            self.report.sites[0].warnings += sorted(map(_nothing_lists, unlisted))
        conclude(self.report, failures)
        log_warnings(self.report)


def refresh_sitemaps(
    model: type[Model] | str,
    keys: Any,
    *,
    base_url: str | None = None,
    export: str | os.PathLike[str] | None = None,
    notify: bool = True,
) -> Report:
    """Bring every site up to date for rows that were saved or deleted, or raise BuildError.

    Inside a transaction it runs at commit, fills in the report then, and logs any error.
    """
    chosen, checked, databases = checked_rows(model, keys)
    if not checked:
        return Report([])
    usual = [connections[alias] for alias in sorted(databases or [router.db_for_write(chosen)])]
    # A bare key may be of a row that was saved with using(), so each transaction is followed.
    others = [] if databases else [each for each in open_transactions() if each not in usual]
    reports = []
    for connection in [*usual, *others]:
        request = _request_of(connection, (base_url, export, notify))
        request.add(chosen, checked)
        reports.append(request.report)
        if connection.in_atomic_block:
            connection.on_commit(request.run, robust=True)
        else:
            request.run()
    return reports[0]


def _request_of(connection: Any, options: tuple[Any, ...]) -> _Request:
    """The one that already waits for this transaction, or else a new one."""
    for _, callback, _ in reversed(connection.run_on_commit):
        request = getattr(callback, "__self__", None)
        if isinstance(request, _Request) and request.options == options and not request.has_run:
            return request
    return _Request(options)


def _nothing_lists(model: type[Model]) -> str:
    return (
        f"No section lists rows of {model._meta.label}, so their refresh changed nothing. If pages "
        "depend on them, run build_sitemaps --watch, or build those pages' section."
    )
