"""The containers that plain providers add to."""

import marshal
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from ..protocol.names import check_section
from ..protocol.pages import Url, check_url
from ..protocol.rules import InvalidSitemap, invalid
from ..protocol.splitter import Splitter
from ..protocol.writer import Entries
from ..scratch import scratch_database
from ..sites.site import Site

Splitters = Callable[[str], Splitter[Any]]
_SCHEMA = "CREATE TABLE batch (section, data); CREATE INDEX by_section ON batch (section)"


class Container:
    """Checks what is added, and holds the pages of the wanted sections."""

    def __init__(
        self, site: Site, declared: Collection[str] | None, wanted: Collection[str] | None
    ) -> None:
        self.pages: dict[Any, list[Url] | None] = {}
        self._site = site
        self._directory = site.directory
        self._declared = declared
        self._wanted = None if wanted is None else set(wanted)
        self._default = next(iter(declared)) if declared and len(declared) == 1 else None
        self._room = 500  # For addresses: pages, alternates and images.

    def add(self, url: Url, section: str | None = None) -> None:
        if section is None:
            section = self._default
        try:
            pages = self.pages[section]
        except KeyError:
            pages = self.pages[section] = self._admit(section)
        if pages is None:
            return
        if type(url) is not Url:
            check_url(url)
        if url.loc.startswith(self._directory) or self._site.select([url]):
            pages.append(url)
            self._room -= 1 + len(url.alternates) + len(url.images)
            if self._room <= 0:
                self._flush()

    def _admit(self, section: str | None) -> list[Url] | None:
        if section is None:
            raise InvalidSitemap(
                "A page needs a section: use add(url, section), or set section on the class."
            )
        check_section(section)
        if self._declared is not None and section not in self._declared:
            rule = f"the provider declares only {', '.join(sorted(self._declared)[:20])}"
            raise invalid("section", section, rule)
        return [] if self._wanted is None or section in self._wanted else None

    def _flush(self) -> None:
        pass


class Spool(Container):
    """Keeps memory flat. The first section streams into its files, and the others wait on disk."""

    def __init__(
        self,
        site: Site,
        declared: Collection[str] | None,
        wanted: Collection[str] | None,
        write: Callable[[Sequence[Url]], Entries],
        splitter: Splitters,
    ) -> None:
        super().__init__(site, declared, wanted)
        self._write = write
        self._splitter = splitter
        self._streaming: dict[str, Splitter[Any]] = {}
        self._database: Any = None
        self._failure: Exception | None = None

    def finish(self) -> None:
        if self._failure:
            raise self._failure
        for section, pages in self.pages.items():
            if pages is not None:
                splitter = self._streaming.get(section) or self._splitter(str(section))
                splitter.finish(self._batches(section, pages))

    def close(self) -> None:
        if self._database:
            self._database.close()

    def _flush(self) -> None:
        if self._failure:
            raise self._failure
        held = {section: pages for section, pages in self.pages.items() if pages}
        try:
            for section, pages in held.items():
                self._pass_on(section, self._write(pages))
                pages.clear()
        except Exception as error:
            # This is inside the provider's add(). If it catches the error, pages must not be lost.
            self._failure = error
            raise
        self._room = min(max(1_000, 20 * len(held)), 30_000)

    def _pass_on(self, section: str, batch: Entries) -> None:
        if not self._streaming:
            self._streaming[section] = self._splitter(str(section))
        if section in self._streaming:
            self._streaming[section].add(batch)
        else:
            self._database = self._database or scratch_database(_SCHEMA)
            data = marshal.dumps([list(column) for column in batch[:3]])
            self._database.execute("INSERT INTO batch VALUES (?, ?)", [str(section), data])

    def _batches(self, section: str, pages: list[Url]) -> Iterator[Entries]:
        if self._database:
            query = "SELECT data FROM batch WHERE section = ? ORDER BY rowid"
            for (data,) in self._database.execute(query, [str(section)]):
                yield Entries(*marshal.loads(data))
        yield self._write(pages)
