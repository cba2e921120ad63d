"""A mark says that a writer is running, so that its files are spared. It expires by itself."""

import re
import time
from datetime import timedelta

from .ids import ID
from .store import StorageFault, Store

FOLDER = "running"
# A writer gives up this long before its mark expires, which allows for clocks that disagree.
MARGIN = timedelta(minutes=4)
_MARK = re.compile(rf"({ID})\.([0-9]+)\.mark").fullmatch
_OWNER = re.compile(rf"({ID})\.").match


def mark(store: Store, writer: str, allowed: timedelta) -> None:
    """The name says it all, so that nobody need read a mark."""
    expires = time.time() + (allowed + MARGIN).total_seconds()
    store.write(f"{FOLDER}/{writer}.{expires:.0f}.mark", b"running", sync=False)


def marked(store: Store) -> dict[str, int]:
    """The running writers, each with the time at which its mark expires."""
    return _unexpired(store.list(FOLDER))


def check_marked(store: Store, writer: str) -> None:
    expires = marked(store).get(writer)
    if expires is None:
        raise StorageFault(
            f"The build's mark is no longer in {store.describe()}. It took over a day, or a "
            "task has failed, or the folder was emptied, or the storage cannot list it."
        )
    if time.time() > expires - MARGIN.total_seconds():
        raise StorageFault("The build took too long, so its first files may have been deleted.")


def unmark(store: Store, writer: str) -> None:
    """Deletes the writer's marks, and whatever else it kept beside them."""
    for name in store.list(FOLDER):
        if name.startswith(writer):
            store.delete(f"{FOLDER}/{name}")


def delete_expired(store: Store) -> dict[str, int]:
    """Returns the writers that are still running."""
    names = store.list(FOLDER)
    running = _unexpired(names)
    for name in names:
        if (owner := _OWNER(name)) and owner[1] not in running:
            store.delete(f"{FOLDER}/{name}")
    return running


def _unexpired(names: list[str]) -> dict[str, int]:
    marks = sorted((match[1], int(match[2])) for match in map(_MARK, names) if match)
    return {writer: expires for writer, expires in marks if expires > time.time()}
