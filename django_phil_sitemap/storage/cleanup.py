"""Deletes what nothing names and no running writer made. It never touches a foreign file."""

from ..conf import conf
from . import announced, blobs, manifest, marks
from .published import Published, read_published
from .store import Store


def clean_up(store: Store, earlier: Published | None = None) -> None:
    # This is the order in which a writer leaves them, so no file is judged without its manifest.
    stored = store.list(blobs.FOLDER)
    running = marks.delete_expired(store)
    published = read_published(store, earlier)
    ended = [name for name in published.faults if name.partition(".")[0] not in running]
    if any(name.partition(".")[0] > published.manifest.newest_id for name in ended):
        return  # It may be a newer version's, or have been misread, and it may name any file.
    for name in ended:
        store.delete(f"{manifest.FOLDER}/{name}")
    needed = {blob.stored for blob in published.manifest.blobs}
    if conf.indexnow_key:
        needed.update(
            blob.stored for each in announced.read_all(store).values() for _, blob in each
        )
    else:
        announced.delete(store, announced.names(store))
    for name in stored:
        writer = blobs.writer_of(name)
        if writer and writer not in running and name not in needed:
            store.delete(f"{blobs.FOLDER}/{name}")
