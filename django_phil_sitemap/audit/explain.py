"""explain_address(): whether the sitemap lists an address, and if not, why."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from io import BytesIO
from typing import Any
from urllib.parse import unquote

from django.core.exceptions import ImproperlyConfigured, ValidationError
from django.db import DatabaseError, models, transaction
from django.urls import ResolverMatch, is_valid_path
from django.utils.translation import get_language_from_path

from ..conf import conf
from ..protocol.values import UTC
from ..providers.log import RowLog
from ..rendering.renderer import ProviderError, Renderer
from ..rows.querysets import plain_key
from ..serving import SiteFiles
from ..sites.context import as_site
from ..sites.resolver import base_urls, site_at
from ..sites.site import Site, default_language, in_language
from ..sources.base import Job, RenderedFile, Source
from ..storage.store import StorageFault
from .search import Search, read_pasted, split_pasted

# The codes of reasons, the most telling first.
_ORDER = (
    "other-host", "not-built-yet", "removed", "skipped", "near-miss", "no-page", "moved",
    "not-in-queryset", "no-row", "no-pattern", "no-provider", "dropped",
)  # fmt: skip
_KEPT = 100  # Of each provider's pages and skipped rows, as clues.


@dataclass(frozen=True)
class Listing:
    section: str
    entry: str  # Its XML.
    file_url: str = ""  # In the published sitemap.
    provider: str = ""  # In today's data.


@dataclass(frozen=True)
class Reason:
    code: str
    message: str


@dataclass
class Explanation:
    address: str
    index_url: str
    built: bool = False
    published: list[Listing] = field(default_factory=list)
    today: list[Listing] = field(default_factory=list)
    reasons: list[Reason] = field(default_factory=list)
    # What could not be read. An empty list above then means "not as far as is known".
    errors: list[str] = field(default_factory=list)


def explain_address(address: str, *, base_url: str | None = None) -> Explanation:
    """Takes an address on any site, or a path on `base_url`, which defaults to the first site."""
    return explain_among(address, _base_urls(address, base_url))


def explain_among(address: str, base_urls: list[str]) -> Explanation:
    """It reads no site but these."""
    site, on_site, other_origin = read_pasted(address, list(map(site_at, base_urls)))
    result = as_site(site, lambda: _Inquiry(site, on_site).run())
    if not site.owns(on_site):
        _blame_host(result, site, on_site)
    if other_origin:
        _blame_host(result, site, other_origin + on_site.removeprefix(site.origin))
    return result


def _base_urls(address: str, base_url: str | None) -> list[str]:
    if base_url:
        return [base_url, *(base_urls() if conf.sites else ())]
    try:
        return base_urls()
    except ImproperlyConfigured:
        # A live site may take its address from each request.
        if origin := split_pasted(address, [])[0]:
            return [f"https:{origin}" if origin.startswith("//") else origin]
        raise


def _blame_host(result: Explanation, site: Site, pasted: str) -> None:
    message = f"The sitemap lists only addresses under {site.directory}."
    if result.published or result.today:
        message += f" It {'has' if result.published else 'would have'} {result.address}."
    others = [reason for reason in result.reasons if reason.code != "other-host"]
    result.address, result.published, result.today = pasted, [], []
    result.reasons = [Reason("other-host", message), *others]


@dataclass
class _Outcome:
    """What some jobs of one provider gave."""

    listings: list[Listing] = field(default_factory=list)
    pages: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    pageless: int = 0

    def add(self, log: RowLog) -> None:
        self.skipped += log.skipped_rows[: _KEPT - len(self.skipped)]
        self.dropped += log.dropped_reasons[: _KEPT - len(self.dropped)]
        self.pageless += log.pageless


class _Inquiry:
    def __init__(self, site: Site, address: str) -> None:
        self.site = site
        self.address = address
        self.path = unquote(address.removeprefix(site.origin).partition("?")[0])
        self.match = self._resolve(address)
        self.search = Search(site, address)
        self.renderer = Renderer(site, datetime.now(UTC))
        self.result = Explanation(address, site.index_url)
        self.reasons: list[Reason] = []

    def run(self) -> Explanation:
        result = self.result
        files: SiteFiles | None = None
        with self._noting_errors():
            files = SiteFiles(self.site)
        built = files.published.sections if files and files.published else {}
        result.built = bool(files and files.published)
        self._read_published(files, built)
        listed = (file for each in result.published for file in built[each.section])
        likely = {name for file in listed for name in file.providers}
        self._ask_providers(likely if result.built else set(self.renderer.names))
        # A live section serves today's data, which has been read, so only the file is unknown.
        self._read_published(files, sorted({each.section for each in result.today} - built.keys()))
        if result.today:
            self.reasons = [each for each in self.reasons if each.code == "dropped"]
        else:
            self._blame_address()
        if not result.errors and result.today and not result.published:
            self._blame("not-built-yet", "It is newer than the build. Run build_sitemaps.")
        elif not result.errors and result.published and not result.today:
            self._blame("removed", "The next build will remove it.")
        reasons = dict.fromkeys(self.reasons)
        result.reasons = sorted(reasons, key=lambda reason: _ORDER.index(reason.code))
        return result

    @contextmanager
    def _noting_errors(self) -> Iterator[None]:
        try:
            yield
        except (ProviderError, StorageFault) as error:
            if str(error) not in self.result.errors:
                self.result.errors.append(str(error))

    def _blame(self, code: str, message: str) -> None:
        self.reasons.append(Reason(code, message))

    def _read_published(self, files: SiteFiles | None, sections: Iterable[str]) -> None:
        if files is None:
            return
        for section in sections:
            with self._noting_errors():
                self._read_section(files, section)

    def _read_section(self, files: SiteFiles, section: str) -> None:
        for name in files.files(section):
            with self._noting_errors():
                document = files.file(name)
                if entry := document and self.search.entry_in(document.plain())[0]:
                    file_url = self.site.file_url(name)
                    self.result.published.append(Listing(section, entry, file_url=file_url))
                    if not files.is_built(section):
                        break

    def _ask_providers(self, likely: set[str]) -> None:
        """The cheap ways first. Once it is found, only the likely ones are still read whole."""
        unsure = {}
        for name in self.renderer.names:
            with self._noting_errors():
                if clues := self._ask_by_row(name):
                    unsure[name] = clues
        for name in sorted(unsure, key=lambda name: name not in likely):
            if name in likely or not self.result.today:
                with self._noting_errors():
                    self._ask_for_all(name, *unsure[name])

    def _ask_by_row(self, name: str) -> tuple[list[Any] | None, dict[Any, _Outcome]] | None:
        """Render the rows that the address names. Returns them and what they gave, unless found."""
        reader = self.renderer.reader(name)
        with self.renderer.running(name):
            rows = self._rows_named(reader) if reader.model else None
            alone = {row.pk: self._render_row(reader, row) for row in rows or () if reader.by_key}
        for outcome in alone.values():
            if outcome.listings:
                self.result.today += outcome.listings
                self.reasons += [Reason("dropped", reason) for reason in outcome.dropped]
                return None
        return rows, alone

    def _ask_for_all(self, name: str, rows: list[Any] | None, alone: dict[Any, _Outcome]) -> None:
        reader = self.renderer.reader(name)
        with self.renderer.running(name):
            jobs = reader.plan(None, {})
        whole = self._render(jobs)
        self.result.today += whole.listings
        for reason in filter(self._is_mentioned_in, whole.skipped):
            self._blame("skipped", f"Skipped {reason}")
        is_its_kind = self._has_the_pattern(whole.pages)
        for row in rows or ():
            if is_its_kind or self._is_own_address(row):
                self._blame_row(name, row, alone.get(row.pk), whole)
        if is_its_kind and rows == []:
            label = reader.model._meta.label
            self._blame("no-row", f"{name} lists such pages, but no {label} matches this one.")

    def _render_row(self, reader: Source, row: Any) -> _Outcome:
        keys = [plain_key(row.pk)]
        sections = reader.sections_holding(keys)
        return self._render([Job(reader.name, sections, keys=keys)] if sections else [])

    def _render(self, jobs: Iterable[Job]) -> _Outcome:
        outcome = _Outcome()

        def look(file: RenderedFile, body: BytesIO) -> None:
            entry, examples = self.search.entry_in(body.getvalue())
            outcome.pages += examples[: _KEPT - len(outcome.pages)]
            if entry:
                outcome.listings.append(Listing(file.section, entry, provider=file.provider))

        for job in jobs:
            outcome.add(self.renderer.run(job, BytesIO, look, sys.maxsize))
        return outcome

    def _blame_row(self, name: str, row: Any, alone: _Outcome | None, whole: _Outcome) -> None:
        what = f"{row._meta.label} {row.pk}"
        skipped = alone.skipped if alone else [s for s in whole.skipped if f" row {row.pk}: " in s]
        if skipped:
            self._blame("skipped", f"Skipped {skipped[0]}")
        elif alone and alone.pages:
            if not self.search.near.keys() & alone.pages:
                self._blame("moved", f"{name} lists {what} as {alone.pages[0]}.")
        elif alone and alone.pageless:
            self._blame("no-page", f"{what} tells {name} that it has no page.")
        elif alone:
            self._blame("not-in-queryset", f"{name} leaves out {what}: see its queryset and hooks.")

    def _blame_address(self) -> None:
        for other, differences in self.search.near.items():
            self._blame("near-miss", f"{other} is listed. It differs in {', '.join(differences)}.")
        if not self.match:
            self._blame("no-pattern", f"No URL pattern matches {self.path}.")
        elif not self.reasons and not self.result.errors:
            pattern = _pattern_of(self.match)
            self._blame("no-provider", f"The URL pattern {pattern!r} has it, but no provider does.")

    def _resolve(self, address: str) -> ResolverMatch | None:
        path = unquote(address.partition("?")[0].removeprefix(self.site.base_url))
        with in_language(get_language_from_path(path) or default_language()):
            return is_valid_path(path) or None

    def _has_the_pattern(self, pages: list[str]) -> bool:
        matches = filter(None, map(self._resolve, pages))
        return self.match is not None and _pattern_of(self.match) in map(_pattern_of, matches)

    def _is_own_address(self, row: Any) -> bool:
        with suppress(Exception):  # The method is optional, and may be why the row was skipped.
            return self.site.address(row.get_absolute_url()) == self.address
        return False

    def _is_mentioned_in(self, reason: str) -> bool:
        """A row with a bad address is known by that address, or by what reverse() was given."""
        whole = rf"(?:['\"]|//[^/'\"]*){re.escape(self.path)}['\"?]"
        last = _last_segment(self.path)
        return bool(re.search(whole, unquote(reason))) or (last != "" and f" {last!r}" in reason)

    def _rows_named(self, reader: Any) -> list[Any] | None:
        """The few rows that the address's parameters may stand for. None if they cannot be had."""
        condition = _condition(reader.model, self.match, self.path)
        rows = reader.model._base_manager.using(reader.source.db)
        with (
            suppress(DatabaseError, ValueError, TypeError, ValidationError),
            transaction.atomic(rows.db),
        ):
            return list(rows.filter(condition)[:3]) if condition else None
        return None


def _condition(model: Any, match: Any, path: str) -> models.Q:
    """By the fields that the pattern names, or else by its last value as any key or slug."""
    fields = {each.name: each for each in model._meta.concrete_fields if not each.is_relation}
    values = match.captured_kwargs if match else {}
    if named := {name: value for name, value in values.items() if name in fields or name == "pk"}:
        return models.Q(**named)
    last = _last_segment(str([path, *(match.args if match else ()), *values.values()][-1]))
    condition = models.Q()
    for name, each in fields.items():
        if last and (each.unique or isinstance(each, models.SlugField)):
            with suppress(ValidationError):
                condition |= models.Q(**{name: each.to_python(last)})
    return condition


def _last_segment(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


def _pattern_of(match: ResolverMatch) -> str:
    """A name is the same in every language, where a route is not."""
    return match.view_name if match.url_name else match.route
