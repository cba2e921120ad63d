"""Reads a django.contrib.sitemaps class that has only the documented hooks."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from django.contrib.sitemaps import Sitemap
from django.core.paginator import Paginator
from django.db.models import Model, QuerySet

from ..protocol.values import newest, w3c_all
from ..providers.log import BAD_ROW
from ..rows.internals import (
    each_row,
    has_no_ties,
    is_loaded,
    yields_instances,
)
from ..rows.related import load_by_batch
from ..rows.rules import Hook, RowRules
from .base import SMALL
from .paged import ContribSource, contrib_address
from .rowwise import RowSource

# A queryset whose slices may not fit together is loaded whole, if it has no more rows than this.
_MOST_ROWS_HELD = 5_000
_ITEMS_IN_A_SLICE = 5_000


class ItemSource(ContribSource, RowSource):
    """Calls the class's hooks itself, so it is read like a model provider."""

    @cached_property
    def items(self) -> Any:
        with self.running():
            return self.own_items(self.sitemap.items())

    @cached_property
    def by_key(self) -> bool:
        # If items() has loaded its rows, it may have left something on them.
        return super().by_key and not is_loaded(self.items)

    @cached_property
    def length(self) -> int | None:
        items = self.items
        if self.by_key or isinstance(items, Mapping) or not hasattr(items, "__getitem__"):
            return None
        with self.running():
            count = Paginator(items, 1).count
            if isinstance(items, QuerySet) and not has_no_ties(items) and not is_loaded(items):
                if count > _MOST_ROWS_HELD:
                    return None
                self.items = items.all()  # The class may keep the queryset that it gave.
                return len(self.items)
        return count

    @property
    def spares_hooks(self) -> bool:
        return self.reader.needs_objects

    @cached_property
    def rules(self) -> RowRules:
        # items() comes first, since the hooks may read what it leaves on the object.
        sitemap, items = self.sitemap, self.items
        rules = RowRules(
            self.languages,
            chooses_languages=True,
            values_by_language=True,
            address=contrib_address,
        )
        rules.hooks["location"] = _location_hook(sitemap, items)
        for name in ("priority", "lastmod", "changefreq"):
            if callable(member := getattr(sitemap, name, None)):
                rules.hooks[name] = member
            else:
                rules.constants[name] = member
                rules.constant_readers[name] = _reader_of(sitemap, name)
        if sitemap.i18n and not _is_stock(sitemap, "get_languages_for_item"):
            rules.hooks["languages"] = sitemap.get_languages_for_item
            rules.languages_vary = bool(sitemap.languages)
        return rules

    def newest_lastmod(self, section: str, start: Any, stop: Any) -> str | None:
        lastmod = self.rules.hooks.get("lastmod")
        if not lastmod or not _is_stock(self.sitemap, "get_latest_lastmod") or not self._is_small:
            return None
        moments = []
        with self.running(), self.maker.quietly():
            if self.by_key:
                items = list(self.rows.within(self.rows.own_queryset, start, stop))
            else:
                items = list(self.stream(start, stop))
            load_by_batch([item for item in items if isinstance(item, Model)])
            for item in items:
                with suppress(*BAD_ROW):
                    moments.append(self.maker.lastmod(lastmod(item), ""))
        return newest(w3c_all(moments))

    def stream(self, start: int | None, stop: int | None) -> Iterable[Any]:
        if self.length is None:
            return super().stream(start, stop)
        items, first = self.items, start or 0
        if isinstance(items, QuerySet) and not is_loaded(items):
            return each_row(items[first:stop])
        # Contrib only counts and slices its items, and a search result may offer no more.
        end = self.length if stop is None else min(stop, self.length)
        starts = range(first, end, _ITEMS_IN_A_SLICE)
        return (item for at in starts for item in items[at : min(at + _ITEMS_IN_A_SLICE, end)])

    @cached_property
    def _is_small(self) -> bool:
        """Whether asking each item for its date costs little more than items() did."""
        if self.by_key:
            return self.rows.count_to(SMALL) < SMALL
        if self.length is None:
            return False
        return isinstance(self.items, list | tuple) or self.length < SMALL


def _is_stock(sitemap: Any, name: str) -> bool:
    return getattr(getattr(sitemap, name, None), "__func__", None) is getattr(Sitemap, name)


def _reader_of(sitemap: Any, name: str) -> Hook:
    """Contrib reads an attribute that is no method afresh for each item."""
    return lambda item: getattr(sitemap, name, None)


def _location_hook(sitemap: Any, items: Any) -> Hook:
    hook: Hook = sitemap.location
    if not callable(hook):
        hook = _reader_of(sitemap, "location")
    if isinstance(items, QuerySet) and yields_instances(items):
        return hook

    def location(item: Any) -> Any:
        """Contrib puts the domain first, so "" is the home page, unless a model's row gave it."""
        found = hook(item)
        return "/" if found == "" and not isinstance(item, Model) else found

    return hook if _is_stock(sitemap, "location") else location
