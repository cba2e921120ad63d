"""The container that plain providers add to. It keeps their pages on disk, by section."""

import marshal
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from ..protocol.errors import InvalidSitemap, invalid
from ..protocol.names import check_section
from ..protocol.pages import Url, check_url
from ..protocol.writer import Batch
from ..scratch import scratch_database
from ..sites.site import Site

_HELD = 5_000  # Addresses in memory: pages, alternates and images.
_SCHEMA = "CREATE TABLE batch (section, data); CREATE INDEX by_section ON batch (section)"


class Spool:
    def __init__(
        self,
        site: Site,
        write: Callable[[Sequence[Url]], Batch],
        declared: Collection[str] | None,
        wanted: Collection[str] | None,
    ) -> None:
        self._site = site
        self._directory = site.directory
        self._write = write
        self._declared = None if declared is None else set(declared)
        self._wanted = None if wanted is None else set(wanted)
        self._open: dict[Any, list[Url] | None] = {}
        self._held = 0
        self._database: Any = None
        self._default = next(iter(declared)) if declared and len(declared) == 1 else None

    def add(self, url: Url, section: str | None = None) -> None:
        if section is None:
            section = self._default
        try:
            pages = self._open[section]
        except KeyError:
            pages = self._open[section] = self._admit(section)
        if pages is None:
            return
        if type(url) is not Url:
            check_url(url)
        if url.loc.startswith(self._directory) or self._site.select([url]):
            pages.append(url)
            self._held += 1 + len(url.alternates) + len(url.images)
            if self._held >= _HELD:
                self._flush()

    def sections(self) -> list[str]:
        return [name for name, pages in self._open.items() if pages is not None]

    def batches(self, section: str) -> Iterator[Batch]:
        if self._database:
            query = "SELECT data FROM batch WHERE section = ? ORDER BY rowid"
            for (data,) in self._database.execute(query, [str(section)]):
                yield Batch(*marshal.loads(data))
        yield self._write(self._open[section] or ())

    def close(self) -> None:
        if self._database:
            self._database.close()

    def _admit(self, section: str | None) -> list[Url] | None:
        if section is None:
            raise InvalidSitemap(
                "A page needs a section: use add(url, section), or set section on the class."
            )
        check_section(section)
        if self._declared is not None and section not in self._declared:
            rule = f"the provider declares only {', '.join(sorted(self._declared))}"
            raise invalid("section", section, rule)
        return [] if self._wanted is None or section in self._wanted else None

    def _flush(self) -> None:
        self._database = self._database or scratch_database(_SCHEMA)
        for section, pages in self._open.items():
            if pages:
                data = marshal.dumps([list(column) for column in self._write(pages)[:3]])
                self._database.execute("INSERT INTO batch VALUES (?, ?)", [str(section), data])
                pages.clear()
        self._held = 0
