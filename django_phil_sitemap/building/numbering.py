"""Turns a section's rendered files into named ones, keeping the numbers of the last build."""

import json
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import count
from typing import Any

from ..protocol.names import file_name, number_of_file
from ..protocol.values import newest
from ..rendering.renderer import Renderer
from ..sources.base import RenderedFile
from ..storage.blobs import BlobWriter, Packer
from ..storage.manifest import PublishedFile
from .plan import StoredFile


def whole_section(
    made: Sequence[StoredFile],
    earlier: Sequence[PublishedFile],
    renderer: Renderer,
    writer: BlobWriter,
    repairs: list[str],
) -> list[PublishedFile]:
    rendered = [file for file, _ in made]
    if len(made) == 1:
        return _named(made, [None])
    if renderer.fit_one_file(rendered):
        return [_merged(made, renderer, writer, repairs)]
    # Only ranges of keys keep their numbers. Without any, the parts are simply counted.
    if not any(file.key_type for file in rendered):
        return _named(made, range(len(made)))
    return _named(made, _numbers(rendered, earlier, taken=[]))


def some_parts(made: Sequence[StoredFile], earlier: Sequence[PublishedFile]) -> list[PublishedFile]:
    """Files that take the place of some of a section's earlier parts, beside the others."""
    taken = [number_of_file(file.name) for file in earlier]
    return _named(made, _numbers([file for file, _ in made], earlier, taken))


def _named(made: Sequence[StoredFile], numbers: Iterable[int | None]) -> list[PublishedFile]:
    return [
        PublishedFile(
            name=file_name(file.section, number),
            section=file.section,
            providers=[file.provider],
            key_type=file.key_type,
            start=file.start,
            count=file.count,
            size=file.size,
            lastmod=file.lastmod,
            blob=blob,
        )
        for (file, blob), number in zip(made, numbers, strict=True)
    ]


def _merged(
    made: Sequence[StoredFile], renderer: Renderer, writer: BlobWriter, repairs: list[str]
) -> PublishedFile:
    section = made[0][0].section
    merged = renderer.merge((writer.read(blob) for _, blob in made), Packer)
    shares: Counter[str] = Counter()
    for file, _ in made:
        shares[file.provider] += file.count
    return PublishedFile(
        name=section,
        section=section,
        providers=list(shares),
        key_type="",
        start=None,
        count=merged.count,
        size=merged.size,
        lastmod=newest(file.lastmod for file, _ in made),
        blob=writer.save(section, *merged.body.finish(), repairs),
        shares=list(shares.values()),
    )


def _numbers(
    rendered: Sequence[RenderedFile], earlier: Sequence[PublishedFile], taken: list[int | None]
) -> list[int]:
    before = _identities((file.providers[0], file.key_type, file.start) for file in earlier)
    known = {key: number_of_file(file.name) for key, file in zip(before, earlier, strict=True)}
    now = _identities((file.provider, file.key_type, file.start) for file in rendered)
    kept = [known.get(key) for key in now]
    unused = count(max((number for number in kept + taken if number is not None), default=-1) + 1)
    return [next(unused) if number is None else number for number in kept]


def _identities(ranges: Iterable[tuple[str, str, Any]]) -> list[Hashable]:
    """A file is known by its range, and by its place among the files of that range."""
    seen: Counter[str] = Counter()
    identities: list[Hashable] = []
    for key in map(json.dumps, ranges):
        identities.append((key, seen[key]))
        seen[key] += 1
    return identities
