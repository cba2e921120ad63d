"""Which files some changed rows call for, and the patches that put them in place."""

import io
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import islice
from typing import Any

from django.db.models import Field, Model

from ..protocol.limits import MAX_ENTRIES
from ..protocol.parsing import read_batches
from ..protocol.splitter import Nowhere
from ..protocol.values import UTC
from ..protocol.writer import Entries
from ..rendering.renderer import Renderer
from ..sources.base import Job, distinct
from ..storage.blobs import is_refresh, may_hold, new_id, pack_keys
from ..storage.manifest import REFRESHED, Manifest, Patch, PublishedFile, list_manifests
from ..storage.published import Published, latest, read_published
from ..storage.store import Store
from .numbering import some_parts
from .plan import Result, Ticket, plan_sections
from .verdict import skipped_rows

_REASONS_KEPT = 20
# A section is made whole once it has this many patches, beyond three for each of its files.
SPARE_PATCHES = 50


class KeyNotes:
    """The keys of a job's rows, where the database could not tell which section a row has left."""

    def __init__(self, renderer: Renderer, job: Job) -> None:
        # Only integers are sure to be spelt by every caller as the database spells them.
        wanted = renderer.reader(job.provider).key_type.endswith(":integer")
        wanted = wanted and len(renderer.sections(job.provider) or ()) > 1
        self._keys: list[int] | None = [] if wanted else None

    def add(self, section: str, entries: Entries) -> None:
        # A range that has swollen is being cut up, and the next build notes its parts' keys.
        if entries.keys is None or len(self._keys or ()) > 3 * MAX_ENTRIES:
            self._keys = None
        elif self._keys is not None:
            self._keys += entries.keys

    def packed(self) -> bytes:
        return pack_keys(self._keys) if self._keys else b""


class Refresh:
    """The rows of `model` with these keys, and whatever earlier refreshes have left undone."""

    def __init__(self, model: type[Model] | None = None, keys: Sequence[Any] = ()) -> None:
        self.model = model
        self.keys = keys
        self._whole: set[str] = set()
        # By section: the jobs of each range, under its provider and its place among their ranges.
        self._ranges: dict[str, dict[tuple[str, int], list[Job]]] = defaultdict(dict)
        self._live: dict[str, list[str]] = {}
        # The providers of which some section was left as it is.
        self._spared: set[str] = set()

    def plan(
        self,
        ticket: Ticket,
        renderer: Renderer,
        store: Store,
        before: Published,
        running: list[str],
    ) -> list[Job]:
        self._id, self._renderer, self._before = ticket.id, renderer, before
        self._store, self._alone = store, not running
        self._beside_a_build = not all(map(is_refresh, running))
        self._providers = [name for name in renderer.names if self._lists_the_model(name)]
        for name in self._providers:
            with renderer.running(name):
                self._plan_rows(name)
        self._misfits, overlooked = left_undone(renderer, before)
        for patch in self._misfits:
            with renderer.running(patch.provider):
                self._plan_misfit(patch)
        patches = Counter(patch.section for patch in before.patches)
        most = {s: SPARE_PATCHES + 3 * len(before.sections[s]) for s in self._ranges}
        self._whole.update(overlooked, (s for s in most if patches[s] > most[s]))
        self._ranges = {s: each for s, each in self._ranges.items() if s not in self._whole}
        whole, ticket.live = plan_sections(renderer, before, sorted(self._whole))
        ranges = (jobs for each in self._ranges.values() for jobs in each.values())
        return [job for jobs in ranges for job in jobs] + whole

    def manifest(
        self, results: Sequence[Result], name: Callable[[Sequence[Result]], list[PublishedFile]]
    ) -> Manifest:
        """This refresh's own patches. `name` gives the files of the sections that are whole."""
        remaining = iter(results)
        patches = [patch for section in self._ranges for patch in self._parts(section, remaining)]
        rest = list(remaining)
        files, skipped = defaultdict(list), defaultdict(list)
        for file in name(rest):
            files[file.section].append(file)
        for each in skipped_rows(rest, _REASONS_KEPT):
            skipped[each.section].append(each)
        patches += [Patch(self._id, s, files=files[s], skipped=skipped[s]) for s in self._whole]
        if self._beside_a_build:  # It may be about to publish what is live now.
            patches += [Patch(self._id, s, each) for each in self._live for s in self._live[each]]
        refreshed = {each: self._id for each in self._providers if each not in self._spared}
        return Manifest(
            self._id, REFRESHED, datetime.now(UTC), patches=patches, refreshed=refreshed
        )

    def carrier(self, store: Store, own: Manifest) -> Manifest | None:
        """A manifest with these patches and all that still count, if there is anything to say."""
        if not (own.patches or (own.refreshed and self._beside_a_build)):
            return None
        now = read_published(store, self._before)
        read = {name for each in now.refreshes for name in (each.name, *each.absorbs)}
        others = [patch for patch in now.patches if patch not in self._misfits]
        return replace(
            own,
            id=new_id(max(now.newest_id, own.id), refresh=True),
            patches=latest(others + own.patches),
            refreshed=now.plus(own).refreshed,
            absorbs=[name for name, _, _ in list_manifests(store) if name in read],
        )

    def live_pages(self) -> list[str]:
        """The rows' pages in sections that are rendered on request."""
        pages: list[str] = []

        def keep(_: object, body: io.BytesIO) -> None:
            pages.extend(loc for batch in read_batches(body.getvalue()) for loc in batch.locs)

        for name, sections in self._live.items():
            if sections and self._takes_the_keys(name):
                self._renderer.run(Job(name, sections, keys=list(self.keys)), io.BytesIO, keep)
        return pages

    def _lists_the_model(self, name: str) -> bool:
        if self.model is None:
            return False
        reader, ours = self._renderer.reader(name), _concrete(self.model)
        with self._renderer.running(name):
            if reader.length == 0:  # An empty list may have just lost its last row.
                return True
            listed = list(map(_concrete, reader.models))
        return any(issubclass(ours, each) or issubclass(each, ours) for each in listed)

    def _takes_the_keys(self, name: str) -> bool:
        """A child model with a primary key of its own does not share its parent's keys."""
        reader = self._renderer.reader(name)
        fields = {key_field(each) for each in reader.models if each is not Model}
        return reader.takes_keys and fields == {key_field(self.model)}

    def _reads_the_keys(self, name: str) -> bool:
        return self._renderer.reader(name).by_key and self._takes_the_keys(name)

    def _plan_rows(self, name: str) -> None:
        reader, before = self._renderer.reader(name), self._before
        by_key = self._reads_the_keys(name)
        if reader.live or not before.exists:
            if self._takes_the_keys(name) or self._beside_a_build:
                self._live[name] = self._sections_today(name)
            return
        today = self._sections_today(name)
        self._live[name] = [section for section in today if section in before.live]
        # A row that was deleted or has moved may have been in any of the provider's sections.
        for section in sorted({*today, *before.by_provider.get(name, ())} - before.live):
            if by_key and section not in today and self._never_had_the_rows(name, section):
                self._spared.add(name)
                continue
            starts = before.starts(section, name, reader.key_type) if by_key else None
            if starts is None or not self._renderer.may_have(name, section):
                self._whole.add(section)
                continue
            edges, place = _edges(starts), 0
            for job in reader.jobs_holding(section, starts, self.keys):
                # A job that starts elsewhere is a new part, at the end of the range before it.
                place = edges.index(job.start) if job.start in edges else place
                self._ranges[section].setdefault((name, place), []).append(job)

    def _never_had_the_rows(self, name: str, section: str) -> bool:
        """By its files' own word. Whatever else is running may be about to publish others."""
        files = self._before.by_provider[name][section]
        key_type = self._renderer.reader(name).key_type
        if not self._alone or not all(f.blob.keys_size and f.key_type == key_type for f in files):
            return False
        if self._before.skipped.get(section):  # A bad row is in no file.
            return False
        starts, keys = distinct(file.start for file in files), set(self.keys)
        holding = {starts[bisect_right(starts, key, 1) - 1] for key in keys}
        return not any(may_hold(self._store, f.blob, keys) for f in files if f.start in holding)

    def _sections_today(self, name: str) -> list[str]:
        reader = self._renderer.reader(name)
        if self._reads_the_keys(name):
            return reader.sections_holding(self.keys)
        found = dict(self._renderer.sections(name) or {})
        if self._renderer.sections(name) is None:
            for job in reader.plan(None, {}):
                self._renderer.run(job, Nowhere, lambda file, _: found.setdefault(file.section))
        return list(found)

    def _plan_misfit(self, patch: Patch) -> None:
        """The ranges of today that overlap the patch's."""
        name, section = patch.provider, patch.section
        reader = self._renderer.reader(name)
        starts = self._before.starts(section, name, reader.key_type)
        same_keys = reader.by_key and patch.key_type == reader.key_type
        if starts is None or not same_keys or not self._renderer.may_have(name, section):
            self._whole.add(section)
            return
        edges = _edges(starts)

        def places(key: Any) -> list[int]:
            jobs = reader.jobs_holding(section, starts, [key])
            return [edges.index(job.start) for job in jobs if job.start in edges]

        first = 0 if patch.start is None else min(places(patch.start))
        last = len(edges) - 1 if patch.stop is None else max(places(patch.stop))
        for at in range(first, last + 1):
            job = Job(name, [section], edges[at], [*edges, None][at + 1], kept=True)
            self._ranges[section].setdefault((name, at), [job])

    def _parts(self, section: str, results: Iterator[Result]) -> Iterator[Patch]:
        ranges = [list(islice(results, len(jobs))) for jobs in self._ranges[section].values()]
        made = [file for each in ranges for result in each for file in result.files]
        named = iter(some_parts(made, self._before.sections[section]))
        for each in ranges:
            name, start, stop = each[0].job.provider, each[0].job.start, each[-1].job.stop
            key_type = self._renderer.reader(name).key_type
            files = list(islice(named, sum(len(result.files) for result in each)))
            skipped = skipped_rows(each, _REASONS_KEPT)
            yield Patch(self._id, section, name, key_type, start, stop, files, skipped)


def left_undone(renderer: Renderer, published: Published) -> tuple[list[Patch], list[str]]:
    """The patches and sections that must be rendered again, as far as this process can."""

    def is_built(name: str) -> bool:
        return name in renderer.names and not renderer.reader(name).live

    misfits = [patch for patch in published.misfits if is_built(patch.provider)]
    return misfits, [section for name, section in published.overlooked() if is_built(name)]


def key_field(model: Any) -> "Field[Any, Any]":
    """The primary key, or that of the parent from which it comes."""
    field = model._meta.pk
    while field.is_relation:
        field = field.target_field
    return field  # type: ignore[no-any-return]


def _concrete(model: Any) -> Any:
    return model if model is Model else model._meta.concrete_model


def _edges(starts: Sequence[Any]) -> list[Any]:
    return [None, *(start for start in starts if start is not None)]
