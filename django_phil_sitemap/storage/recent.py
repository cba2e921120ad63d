"""What a process last read of each site's storage. Requests share it, so few of them list."""

import logging
import threading
import time

from ..memo import Memo
from ..sites.site import Site
from .published import Published, read_published
from .store import StorageFault, Store

logger = logging.getLogger("django_phil_sitemap")
# A new build shows in other processes within this many seconds.
FRESH_FOR = 2.0
# However many requests want a new listing, they leave this many seconds between two of them.
_PAUSE = 0.05
_MOST_SITES = 1_024


class Recent:
    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._published: Published | None = None
        self._failure: StorageFault | None = None
        self._listed_at = self._changed_at = float("-inf")
        # The views keep the index here, with what it was made from.
        self.index: tuple[object, object] = (None, None)

    def published(self, store: Store, since: float) -> Published:
        """As a listing found it that began after this time, by time.monotonic().

        While the storage is down, that is what was last read.
        """
        if self._is_stale(since):
            with self._guard:
                if self._is_stale(since):
                    self._read(store)
        if self._published is None:
            raise self._failure or StorageFault("The storage has not been read.")
        return self._published

    def note_change(self) -> None:
        self._changed_at = time.monotonic()

    def _is_stale(self, since: float) -> bool:
        return self._listed_at < max(since, self._changed_at)

    def _read(self, store: Store) -> None:
        if self._listed_at >= self._changed_at:
            time.sleep(max(self._listed_at + _PAUSE - time.monotonic(), 0))
        began = time.monotonic()
        try:
            self._published = read_published(store, self._published)
        except StorageFault as error:
            # Those who have been waiting must not each wait for a timeout of their own.
            self._failure, began = error, time.monotonic()
            if self._published:
                logger.warning("Serving the index that was last read. %s", error)
        self._listed_at = began


_sites: Memo[Recent] = Memo(seconds=float("inf"), size=_MOST_SITES)


def recent(site: Site) -> Recent:
    return _sites.fetch(site, Recent)
