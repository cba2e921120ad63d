"""Divides each section of a source into one for each language, for `section_per_language`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from ..protocol.parsing import read_alternates
from ..protocol.writer import Entries
from ..providers.models import KEPT_WITH_HASH, as_section
from ..rows.querysets import Rows
from .base import Job, Origin, RowShape, Sink, Source

_NO_LANGUAGES = "section_per_language does nothing without languages. Set languages, or i18n"


class PerLanguage:
    """Serves as a Source. All that does not concern sections is the undivided source's."""

    def __init__(self, undivided: Source) -> None:
        self.undivided = undivided

    def __getattr__(self, name: str) -> Any:
        return getattr(self.undivided, name)

    def read(self, job: Job, sink: Sink) -> None:
        if not self._codes:
            self.undivided.maker.log.note(_NO_LANGUAGES)

        def divide(section: str, entries: Entries) -> None:
            places: dict[str, list[int]] = {}
            for place, code in enumerate(self.languages_of(entries)):
                places.setdefault(code, []).append(place)
            for code, some in places.items():
                if job.sections is None or _name(section, code) in job.sections:
                    sink(_name(section, code), entries.only(some))

        if job.sections is None or self.sections is None:
            self.undivided.read(replace(job, sections=None), divide)
        elif wanted := [self._origins[name] for name in job.sections if name in self._origins]:
            sections = list(dict.fromkeys(section for section, _ in wanted))
            others = sorted(set(self._codes) - {code for _, code in wanted})
            self.undivided.read(replace(job, sections=sections, unwanted_languages=others), divide)

    @property
    def sections(self) -> Mapping[str, object] | None:
        return None if self.undivided.sections is None else self._origins

    @property
    def declared_section(self) -> str | None:
        return None

    @property
    def row_shape(self) -> RowShape:
        return self.undivided.row_shape._replace(pages=1)

    def origin(self, section: str) -> Origin:
        return self._origins.get(section, Origin(section))

    def languages_of(self, entries: Entries) -> list[str]:
        """A page whose language is unknown, or is not among the source's, goes with the first."""
        first = next(iter(self._codes), "")
        codes = entries.languages or map(self._own_language, entries.locs, entries.entries)
        return [code if code in self._codes else first for code in codes]

    def could_have(self, section: str) -> bool:
        return self.undivided.could_have(section) or self.is_named_for(section)

    def is_named_for(self, section: str) -> bool:
        return section.startswith(self.undivided.section[:KEPT_WITH_HASH])

    def divides(self, section: str) -> bool:
        return section == self.undivided.section

    def all_sections(self) -> list[str]:
        return list(self._divided(self.undivided.all_sections()))

    def sections_holding(self, keys: Sequence[Any]) -> list[str]:
        return list(self._divided(self.undivided.sections_holding(keys)))

    def rows_of(self, section: str) -> Rows:
        return self.undivided.rows_in_language(*self.origin(section))

    def newest_jobs(self, section: str, count: int) -> Iterator[Job]:
        for job in self.undivided.newest_jobs(self.origin(section).section, count):
            yield replace(job, sections=[section])

    def newest_lastmod(self, section: str, start: Any, stop: Any) -> str | None:
        return self.undivided.newest_lastmod(self.origin(section).section, start, stop)

    @cached_property
    def _codes(self) -> list[str]:
        """With a domain for each language, a site has only its own."""
        languages, site = self.undivided.languages, self.undivided.maker.site
        return [
            code for code in languages.codes if languages.sites[code] == site
        ] or languages.codes

    @cached_property
    def _origins(self) -> dict[str, Origin]:
        return self._divided(self.undivided.sections or ())

    def _divided(self, sections: Iterable[str]) -> dict[str, Origin]:
        """The undivided section and the language of each section that is made of these."""
        return {_name(x, code): Origin(x, code) for x in sections for code in self._codes or [""]}

    def _own_language(self, loc: str, entry: str) -> str:
        """A page with alternates lists itself among them."""
        own = {hreflang for hreflang, href in read_alternates(entry) if href == loc}
        hreflangs = self.undivided.languages.hreflangs
        return next((code for code, hreflang in hreflangs.items() if hreflang in own), "")


def _name(section: str, code: str) -> str:
    return as_section(f"{section}-{code}") if code else section
