"""A stamp says when a build ended. One that found no change leaves this, and no manifest."""

import json
import re
from datetime import UTC, datetime

from ..protocol.values import instant
from .blobs import UNREADABLE, content_hash
from .ids import ID
from .store import Damaged, Store

FOLDER = "built"
# The name of every section, in a full build's stamp.
EVERY_SECTION = "*"
_NAME = re.compile(rf"({ID})\.([0-9a-f]{{8}})\.json").fullmatch


def stamp(store: Store, writer: str, sections: list[str]) -> None:
    """It replaces the earlier stamps of the same sections, and a full build's replaces them all."""
    scope = _scope(sections)
    record = {"at": datetime.now(UTC).isoformat(), "sections": sections}
    store.write(f"{FOLDER}/{writer}.{scope}.json", json.dumps(record).encode(), sync=False)
    for match in filter(None, map(_NAME, store.list(FOLDER))):
        if match[1] < writer and (match[2] == scope or sections == [EVERY_SECTION]):
            store.delete(f"{FOLDER}/{match[0]}")


def newest_id(store: Store) -> str:
    return max((match[1] for match in map(_NAME, store.list(FOLDER)) if match), default="")


def is_overtaken(store: Store, writer: str, sections: list[str]) -> bool:
    """Whether a build of these sections, or of all, began later and has already ended."""
    scopes = _scope(sections), _scope([EVERY_SECTION])
    matches = filter(None, map(_NAME, store.list(FOLDER)))
    return any(match[1] > writer and match[2] in scopes for match in matches)


def has_stamped(store: Store, writer: str) -> bool:
    return any(name.startswith(writer) for name in store.list(FOLDER))


def read_stamps(store: Store) -> dict[str, datetime]:
    """When each section was last built."""
    names = list(filter(_NAME, store.list(FOLDER)))
    times: dict[str, datetime] = {}
    for name in names:
        try:
            record = json.loads(store.read(f"{FOLDER}/{name}"))
            times.update(dict.fromkeys(record["sections"], instant(record["at"])))
        except (Damaged, *UNREADABLE):
            if name not in store.list(FOLDER):
                return read_stamps(store)  # A build has just replaced it.
    return times


def _scope(sections: list[str]) -> str:
    return content_hash(" ".join(sections).encode())[:8]
