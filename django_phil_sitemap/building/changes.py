"""The rows that a refresh is told of, and the units that hold or held them."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from django.apps import apps
from django.core.exceptions import ValidationError
from django.db.models import Field, Model

from ..rendering.grid import Window
from ..rendering.renderer import Renderer
from ..rendering.shares import Share
from ..rendering.units import Unit
from ..sources.base import Job
from ..storage.blobs import may_hold
from ..storage.manifest import MIXED, Manifest, StoredUnit
from ..storage.published import Published
from ..storage.store import Store
from .planning import Work

# The primary keys of the rows that were saved or deleted, by model.
ChangedRows = Mapping[type[Model], Sequence[Any]]


class Changes:
    def __init__(self, renderer: Renderer, rows: ChangedRows, manifest: Manifest) -> None:
        self._renderer = renderer
        self._rows = rows
        self.listed_models: set[type[Model]] = set()
        # The sources that are concerned, and the keys of those that have the rows' own keys.
        self.sources: list[str] = []
        self._keys: dict[str, list[Any]] = {}
        noted: dict[str, set[str]] = {}
        for units in manifest.units.values():
            for unit, stored in units.items():
                noted.setdefault(unit.source, set()).update(stored.models)
        for name in renderer.names:
            self._ask(name, noted.get(name, set()))
        self._by_key = {name for name in self._keys if self._can_go_by_key(name, manifest)}
        self._today = {name: self._sections_today(name) for name in self.sources}

    @property
    def built_sections(self) -> list[tuple[str, str]]:
        """Each source that is not live, with each section that the rows may be in today."""
        return [(name, section) for name in self._built_sources for section in self._today[name]]

    def add_to(self, work: Work, store: Store, is_alone: bool) -> None:
        """Unless it is alone, another writer may be about to publish the rows in any section."""
        mixed = {
            x.section for x, stored in work.earlier.items() if x.source == MIXED and stored.files
        }
        whole: set[str] = set()
        for name in self._built_sources:
            had = {unit.section for unit in work.earlier if unit.source == name}
            sections = sorted(had.union(self._today[name]))
            whole.update(mixed.intersection(sections))
            if name not in self._by_key:
                self._add_all(work, name, None)
                continue
            for section in sorted(set(sections) - mixed):
                with self._renderer.blaming(name):
                    self._add_share(work, self._renderer.share(name, section), store, is_alone)
        if whole:
            work.add_sections(whole)

    def live_pages(self, published: Published) -> list[str]:
        """The rows' pages in sections that are rendered on request."""
        pages: list[str] = []
        for name, keys in self._keys.items():
            sections = self._today[name]
            if published.exists and not self._renderer.source(name).live:
                sections = [section for section in sections if section in published.live]
            if sections:
                job = Job(name, sections, keys=keys)
                self._renderer.read(job, lambda _, entries: pages.extend(entries.locs))
        return pages

    @property
    def _built_sources(self) -> list[str]:
        return [name for name in self.sources if not self._renderer.declared(name).live]

    def _ask(self, name: str, noted: set[str]) -> None:
        """What a source listed when it was built counts too, since its list may be empty now."""
        with self._renderer.running(name):
            source = self._renderer.declared(name)
            if source.by_key:
                noted = set()  # Its queryset says it all.
            listed = {
                *source.models,
                *(x for x in apps.get_models() if x._meta.label_lower in noted),
            }
            models = [model for model in self._rows if any(are_kin(model, x) for x in listed)]
            if not models:
                return
            self.sources.append(name)
            self.listed_models.update(models)
            # A child model with a primary key of its own does not share its parent's keys.
            if source.takes_keys and len(set(map(key_field, [*listed, *models]))) == 1:
                self._keys[name] = [key for model in models for key in self._rows[model]]

    def _can_go_by_key(self, name: str, manifest: Manifest) -> bool:
        """Not if more pages have lost their section than these rows had.

        A deploy has then divided the source anew, and its other rows have moved too.
        """
        renderer, source = self._renderer, self._renderer.source(name)
        if not source.by_key:
            return False
        orphans = sum(
            file.count
            for unit, stored in manifest.units.get(manifest.served, {}).items()
            if unit.source == name and stored.files and not renderer.may_have(name, unit.section)
            for file in stored.files
        )
        return orphans <= len(self._keys[name]) * source.row_shape.pages

    def _sections_today(self, name: str) -> list[str]:
        source = self._renderer.source(name)
        with self._renderer.running(name):
            if name in self._by_key and source.section_field:
                return source.sections_holding(self._keys[name])
            return source.all_sections()

    def _add_all(self, work: Work, name: str, section: str | None) -> None:
        """Renders all that a source has in a section, or in every one."""
        for unit in work.earlier:
            if unit.source == name and section in (None, unit.section):
                work.empty(unit)
        if section is None or self._renderer.may_have(name, section):
            work.add_source(name, None if section is None else [section])
        if (page_count := self._renderer.source(name).page_count) is not None:
            # A running build may have counted a further page, before the rows were taken off it.
            for each in self._today[name]:
                work.empty(Unit(each, name, Window(0, page_count)))

    def _add_share(self, work: Work, share: Share, store: Store, is_alone: bool) -> None:
        name, section = share.source.name, share.section
        keys, layout = self._keys[name], work.planned_layout(share)
        if layout is None:
            self._add_all(work, name, section)
            return
        windows = sorted(layout.windows_of(share, keys))
        if is_alone and section not in self._today[name]:
            units = {x: work.earlier.get(Unit(section, name, x), StoredUnit()) for x in windows}
            windows = [window for window in windows if _may_hold(store, units[window], keys)]
        if self._renderer.may_have(name, section):
            work.add_windows(share, windows)
        else:
            for window in windows:
                work.empty(Unit(section, name, window))


def checked_rows(model: type[Model] | str, keys: Any) -> tuple[type[Model], list[Any], set[str]]:
    """The model, the primary keys, and the databases of the rows if they came as instances.

    `keys` is one or many keys, their texts, or instances.
    """
    chosen = apps.get_model(model) if isinstance(model, str) else model
    if not (isinstance(chosen, type) and issubclass(chosen, Model)) or chosen._meta.abstract:
        raise TypeError(f"refresh_sitemaps() takes a model class or its label, not {model!r}.")
    is_many = isinstance(keys, Iterable) and not isinstance(keys, str | bytes | Model)
    given = list(keys) if is_many else [keys]
    databases = {row._state.db for row in given if isinstance(row, Model) and row._state.db}
    given = [_key_of(chosen, key) for key in given]
    if chosen._meta.is_composite_pk and given and not isinstance(given[0], list | tuple):
        given = [given]
    return chosen, list(dict.fromkeys(_checked(chosen, key) for key in given)), databases


def key_field(model: Any) -> Field[Any, Any]:
    """The primary key, or that of the parent from which it comes."""
    field = model._meta.pk
    while field.is_relation:
        field = field.target_field
    return field  # type: ignore[no-any-return]


def _checked(model: type[Model], key: Any) -> Any:
    problem = f"{key!r} is not a primary key of {model._meta.label}."
    if key is None:
        raise ValueError(f"{problem} A deleted instance has lost its key, so keep it beforehand.")
    with suppress(ValidationError, ValueError, TypeError, OverflowError):
        if not model._meta.is_composite_pk:
            return key_field(model).to_python(key)
        parts = zip(model._meta.pk_fields, key, strict=True)
        if None not in (key := tuple(field.to_python(part) for field, part in parts)):
            return key
    raise ValueError(problem)


def _key_of(model: type[Model], given: Any) -> Any:
    if not isinstance(given, Model):
        return given
    if key_field(given) != key_field(model) and not isinstance(given, model):
        raise ValueError(f"{given!r} is not a row of {model._meta.label}.")
    return getattr(given, model._meta.pk.attname, given.pk)


def are_kin(one: Any, other: Any) -> bool:
    one, other = one._meta.concrete_model, other._meta.concrete_model
    return issubclass(one, other) or issubclass(other, one)


def _may_hold(store: Store, unit: StoredUnit, keys: Sequence[Any]) -> bool:
    # A bad row is in no file, but it is counted in its unit.
    return bool(unit.skipped or (unit.files and may_hold(store, unit.files[0].blob, set(keys))))
