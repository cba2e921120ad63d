"""The checks that need every page at once. Pages are kept on disk, so memory stays flat."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b

from ..protocol.parsing import read_alternates
from ..protocol.writer import NEWS_TAG, Entries
from ..rendering.spool import scratch_database
from .findings import Audit

# The versions of a page nearly always share one list of alternates, which is stored once.
_SCHEMA = """
    CREATE TABLE page (loc, file, list, is_news);
    CREATE TABLE link (list, href, is_default, PRIMARY KEY (list, href, is_default)) WITHOUT ROWID;
    CREATE TABLE candidate (directory, loc, spelling, UNIQUE (directory, spelling));
"""
_NEXT_UNLISTED = """
    SELECT rowid, loc FROM candidate WHERE rowid > ? AND +directory = ? AND NOT EXISTS (
        SELECT 1 FROM page WHERE page.loc IN (candidate.loc, candidate.spelling)
    ) ORDER BY rowid LIMIT 1
"""
_ESCAPE = re.compile("%[0-9a-f]{2}", re.IGNORECASE)
# An article is rightly in both a news file and its own section.
_DUPLICATES = """
    SELECT loc, group_concat(file, ' and ') FROM page GROUP BY loc, is_news HAVING count(*) > 1
"""
# The links of each list that lead to a page with another list, or to no listed page.
_STRAYS = """
    SELECT list, href FROM link
    WHERE NOT is_default
    AND NOT EXISTS (SELECT 1 FROM page WHERE page.loc = link.href AND page.list = link.list)
"""
_NOT_LINKED_BACK = f"""
    SELECT DISTINCT source.loc, stray.href FROM ({_STRAYS}) AS stray
    JOIN page AS source ON source.list = stray.list
    WHERE NOT EXISTS (
        SELECT 1 FROM page AS target JOIN link ON link.list = target.list
        WHERE target.loc = stray.href AND link.href = source.loc
    )
"""


class Ledger:
    def __init__(self, audit: Audit) -> None:
        self._audit = audit
        self._database = scratch_database(_SCHEMA)
        self._ignored: set[str] = set()
        self._has_links = False

    def close(self) -> None:
        self._database.close()

    def add(self, file: str, entries: Entries) -> None:
        lists: dict[tuple[tuple[str, str], ...], bytes] = {}
        pages = []
        for loc, entry in zip(entries.locs, entries.entries, strict=True):
            links = tuple(read_alternates(entry)) if "<xhtml:" in entry else ()
            if links and links not in lists:
                lists[links] = self._add_list(links, loc)
            if links and not any(href == loc for _, href in links):
                self._audit.add("hreflang-self", loc)
            pages.append((loc, file, lists.get(links), NEWS_TAG in entry))
        self._database.executemany("INSERT INTO page VALUES (?, ?, ?, ?)", pages)

    def add_candidates(self, directory: str, addresses: Iterable[str]) -> None:
        """Addresses that may be pages of the site in this directory."""
        own = (loc for loc in addresses if loc.startswith(directory))
        rows = ((directory, loc, _ESCAPE.sub(lambda found: found[0].upper(), loc)) for loc in own)
        self._database.executemany("INSERT OR IGNORE INTO candidate VALUES (?, ?, ?)", rows)

    def unlisted_candidates(self, directory: str) -> Iterator[str]:
        """In the order that they came, with any that are added meanwhile. Call conclude() first."""
        position = 0
        while row := self._database.execute(_NEXT_UNLISTED, (position, directory)).fetchone():
            position = row[0]
            yield row[1]

    def conclude(self, directories: tuple[str, ...]) -> None:
        """`directories` are those of the sites that were read. Links elsewhere cannot be judged."""
        database = self._database
        database.execute("CREATE INDEX by_loc ON page (loc, is_news)")
        for loc, files in database.execute(_DUPLICATES):
            self._audit.add("duplicate", f"{loc} (in {files})")
        if self._has_links:
            database.execute("CREATE INDEX by_list ON page (list)")
            for loc, href in database.execute(_NOT_LINKED_BACK):
                if href.startswith(directories):
                    self._audit.add("hreflang-return", f"{href} does not list {loc}")

    def _add_list(self, links: Sequence[tuple[str, str]], loc: str) -> bytes:
        self._has_links = True
        key = blake2b(json.dumps(sorted(links)).encode(), digest_size=12).digest()
        rows = [(key, href, code == "x-default") for code, href in links]
        self._database.executemany("INSERT OR IGNORE INTO link VALUES (?, ?, ?)", rows)
        for code, _ in links:
            if _is_ignored_by_google(code) and code not in self._ignored:
                self._ignored.add(code)
                self._audit.add("hreflang-ignored", f"{code} (on {loc})")
        return key


def _is_ignored_by_google(hreflang: str) -> bool:
    """It knows neither regions that are numbers nor languages of three letters."""
    return hreflang[-1].isdigit() or len(hreflang.partition("-")[0]) == 3
