"""Writes what is published under its public names, for nginx or a static host."""

import os
import re
import secrets
from collections.abc import Iterable
from pathlib import Path

from ..conf import conf
from ..protocol.names import public_name
from ..protocol.writer import STYLESHEET, stylesheet
from ..rendering.index import site_index
from .blobs import read_xml
from .published import Published
from .store import Store

# Lists the names that we wrote, which are the only ones that we delete.
_LEDGER = ".phil-sitemap-files"
_OURS = re.compile(r"sitemap(-[a-z0-9_-]+)?\.xml|sitemap\.css").fullmatch


def export(store: Store, published: Published, directory: str) -> Path:
    site = store.site
    folder = Path(directory, site.domain, site.prefix.strip("/")) if conf.sites else Path(directory)
    folder.mkdir(parents=True, exist_ok=True)
    last = {STYLESHEET: stylesheet()} if conf.stylesheet else {}
    if index := site_index(site, published.listing()):
        last["sitemap.xml"] = index
    names = {*map(public_name, published.files), *last}
    ledger = folder / _LEDGER
    earlier = set(filter(_OURS, ledger.read_text().split())) if ledger.exists() else set()

    _replace(ledger, _lines(names | earlier))
    for name, file in published.files.items():
        _replace(folder / public_name(name), read_xml(store, file.blob))
    for name, content in last.items():
        _replace(folder / name, content)
    for name in earlier - names:
        (folder / name).unlink(missing_ok=True)
    _replace(ledger, _lines(names))
    return folder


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
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
