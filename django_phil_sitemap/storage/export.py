"""Writes what is published under its public names, for nginx or a static host."""

import gzip
import hashlib
import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.core.files import locks
from django.urls import NoReverseMatch, reverse

from ..conf import conf
from ..protocol.names import public_name
from ..protocol.writer import STYLESHEET, stylesheet
from ..rendering.index import site_index
from ..rendering.live import Live
from ..sites.context import as_site
from ..sites.site import Site
from .manifest import FOLDER as MANIFESTS
from .published import Published, read_published
from .store import Damaged, Store

# Lists the names that we wrote, which are the only ones that we delete.
_INVENTORY = ".phil-sitemap-files"
_LOCK = ".phil-sitemap-lock"
_OURS = re.compile(r"sitemap(-[a-z0-9_-]+)?\.xml|sitemap\.css").fullmatch
# Stored beside the manifests. It holds the last export's folder, and its name what went there.
_IS_RECORD = re.compile(r"[0-9a-f]{32}\.export\.txt").fullmatch


def export(store: Store, published: Published, directory: str) -> Path | None:
    """Export what is published by now. None if that is nothing: the folder then stays as it was."""
    site = store.site
    folder = Path(directory, site.domain, site.prefix.strip("/")) if conf.sites else Path(directory)
    _make_folder(folder)
    with _locked(folder / _LOCK):
        # Read under the lock, so that whichever export comes last writes the newest build.
        published = read_published(store, published)
        if not published.exists:
            return None
        published = _write_newest(store, published, folder)
        _record(store, published, folder)
    return folder


def export_warning(store: Store, published: Published) -> str | None:
    """What to say after a build that did not export, if the last export now differs from it."""
    for name in _records(store):
        with suppress(Damaged):  # Another export has just replaced it.
            folder = Path(os.fsdecode(store.read(name)))
            if name != _record_name(published, folder):
                if not os.path.exists(folder / _INVENTORY):
                    store.delete(name)  # The export may have been given up, so say it only once.
                return (
                    f"The export in {folder} is now out of date. Export with every build "
                    "and refresh, or delete the export."
                )
    return None


def _write_newest(store: Store, published: Published, folder: Path) -> Published:
    """A refresh may delete a file meanwhile. Then only what has changed since is written."""
    written: dict[str, str] = {}
    while True:
        try:
            _write_files(store, published, folder, written)
            return published
        except Damaged:
            earlier, published = published, read_published(store, published)
            if published.files == earlier.files:
                raise


def _write_files(store: Store, published: Published, folder: Path, written: dict[str, str]) -> None:
    last = {STYLESHEET: stylesheet()} if conf.stylesheet else {}
    live = as_site(store.site, lambda: _live_files(store.site, published)) if published.live else {}
    if live is not None:
        last |= {public_name(name): xml for name, xml in live.items()}
        if index := site_index(store.site, published.listing(live)):
            last["sitemap.xml"] = index
    names = {*map(public_name, published.files), *last}
    inventory = folder / _INVENTORY
    earlier = set(filter(_OURS, inventory.read_text().split())) if inventory.exists() else set()

    _replace(inventory, _lines(names | earlier))
    for name, file in published.files.items():
        if written.get(name) != file.tag:
            _replace(folder / public_name(name), gzip.decompress(file.packed(store)))
            written[name] = file.tag
    for name, content in last.items():
        _replace(folder / name, content)
    for name in sorted(earlier - names, reverse=True):  # The index before its files.
        (folder / name).unlink(missing_ok=True)
    _replace(inventory, _lines(names))


def _live_files(site: Site, published: Published) -> dict[str, bytes] | None:
    """None if the views serve them, and so the index too: only it can follow their names."""
    with suppress(NoReverseMatch):
        reverse("phil_sitemap:index")
        return None
    live = Live(site, published.live_sources)
    names = (name for section in sorted(published.live) for name in live.files(section))
    return {name: xml for name in names if (xml := live.read(name))}


def _record(store: Store, published: Published, folder: Path) -> None:
    name, earlier = _record_name(published, folder), _records(store)
    if name not in earlier:
        store.write(name, os.fsencode(folder))
    for other in earlier - {name}:
        store.delete(other)


def _records(store: Store) -> set[str]:
    return {f"{MANIFESTS}/{name}" for name in store.list(MANIFESTS) if _IS_RECORD(name)}


def _record_name(published: Published, folder: Path) -> str:
    hashes = [file.tag for file in published.files.values()]
    digest = hashlib.sha256(ascii([str(folder), published.listing(), hashes]).encode())
    return f"{MANIFESTS}/{digest.hexdigest()[:32]}.export.txt"


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    with suppress(FileExistsError):
        path.touch(exist_ok=False)
        path.chmod(0o644)
    # NFS locks only what is open for writing, but the file may be another user's.
    with path.open("ab" if os.access(path, os.W_OK) else "rb") as file:
        locks.lock(file, locks.LOCK_EX)
        yield


def _make_folder(folder: Path) -> None:
    """Like the files, it is readable by the web server whatever the umask."""
    missing = [each for each in (folder, *folder.parents) if not each.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    for each in missing:
        each.chmod(each.stat().st_mode | 0o055)


def _lines(names: Iterable[str]) -> bytes:
    return "\n".join(sorted(names)).encode()


def _replace(path: Path, content: bytes) -> None:
    # An unchanged file keeps its time, from which a web server makes its ETag.
    if path.exists() and path.read_bytes() == content:
        return
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        with temporary.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.chmod(temporary.stat().st_mode | 0o044)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
