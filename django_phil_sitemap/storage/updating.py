"""How a build or a refresh begins, publishes and ends. It takes no lock and replaces nothing."""

import secrets
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

from . import blobs, marks
from .cleanup import clean_up
from .ids import is_older, new_id
from .manifest import FOLDER, VERSION, Manifest, merge
from .published import CRAWL_TIME, Published, read_published
from .recent import recent
from .store import Damaged, StorageFault, Store


class Outset(NamedTuple):
    """What a writer finds before it begins."""

    running: list[str]
    published: Published

    @classmethod
    def of(cls, store: Store, earlier: Published | None = None) -> Outset:
        # The marks come first, so that a writer that is just ending is seen in one or the other.
        return cls(list(marks.marked(store)), read_published(store, earlier))

    @property
    def faults(self) -> list[str]:
        """A running writer may be halfway through writing its manifest, which is no fault."""
        faults = self.published.faults
        return [faults[name] for name in faults if not name.startswith(tuple(self.running))]

    def next_id(self, after: str = "", is_refresh: bool = False) -> str:
        ids = [after, self.published.manifest.newest_id, *self.running]
        return new_id(max(ids), is_refresh)


def publish(store: Store, writer: str, new: Manifest, earlier: Published) -> Published:
    """Merges `new` with all that there is, and reads that back as the views will."""
    before = read_published(store, earlier)
    after = before.plus(new)
    if after.manifest == before.manifest and len(before.read) == 1 and not before.faults:
        return before
    renamed = {s: by for s, by in after.manifest.renamed.items() if not is_older(by, CRAWL_TIME)}
    renamed.update(dict.fromkeys(_renamed_sections(before, after), new_id()))
    merged = replace(
        after.manifest, renamed=renamed, newest_id=max(writer, after.manifest.newest_id)
    )
    _check_files(store, writer, merged)
    marks.check_marked(store, writer)
    name = f"{writer}.{secrets.token_hex(4)}.json.gzip"
    try:
        published = _write(store, name, merged, before)
    except StorageFault:
        with suppress(StorageFault):
            store.delete(f"{FOLDER}/{name}")
        raise
    finally:
        recent(store.site).note_change()
    if name not in published.read:
        return published  # Another writer has merged it already, and deletes the rest.
    with suppress(StorageFault):  # Until the next writer deletes them, they are merged as before.
        for merged_name in before.read:
            store.delete(f"{FOLDER}/{merged_name}")
    others = {other: each for other, each in published.read.items() if other not in before.read}
    return Published(others, published.faults)


def unpublish(store: Store) -> bool:
    """Returns a site to live rendering, and says whether it had a build."""
    outset = Outset.of(store)
    published, writer = outset.published, outset.next_id()
    if published.manifest.plans or published.faults:
        marks.mark(store, writer, timedelta(minutes=1))
        try:
            publish(store, writer, Manifest(served=writer), published)
        finally:
            marks.unmark(store, writer)
    clean_up(store)
    return published.exists or bool(published.faults)


def _write(store: Store, name: str, manifest: Manifest, before: Published) -> Published:
    record = {"version": VERSION, "base_url": store.site.base_url, **manifest.to_json()}
    store.write(f"{FOLDER}/{name}", blobs.pack_json(record))
    published = read_published(store, before)
    if name in published.faults:
        raise Damaged(published.faults[name])
    if name not in published.read:
        found = published.manifest
        if merge([found, replace(manifest, renamed={})]) != found:
            raise Damaged(f"The manifest {name} was written, but the views cannot find it.")
    return published


def _check_files(store: Store, writer: str, manifest: Manifest) -> None:
    """Each file was read back when it was made. This makes sure that all are still there."""
    own = {blob.stored for blob in manifest.blobs if blobs.writer_of(blob.stored) == writer}
    if own and (missing := own.difference(store.list(blobs.FOLDER))):
        raise Damaged(f"The build's file {min(missing)} is missing from {store.describe()}.")
    # A power cut must not keep a manifest and lose a file that it names.
    store.sync(f"{blobs.FOLDER}/{name}" for name in own)


def _renamed_sections(before: Published, after: Published) -> set[str]:
    """Those in which a crawler may hold a name that is no longer in the index."""
    left = {file.section for name, file in before.files.items() if name not in after.files}
    # The names that a section had while it was live are not known.
    return left.union(x for x in after.sections if not before.exists or x in before.live)
