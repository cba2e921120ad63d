"""Turns a section's pieces into named files, keeping the numbers of the last build."""

import json
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import count
from typing import Any

from ..protocol.names import file_name, number_of_file
from ..protocol.times import newest
from ..readers.jobs import RenderedFile
from .blobs import Blob, Packer
from .manifest import PublishedFile
from .worker import Worker


def section_files(
    worker: Worker, section: str, made: Sequence[tuple[RenderedFile, Blob]]
) -> list[PublishedFile]:
    pieces = [piece for piece, _ in made]
    if len(made) > 1 and worker.renderer.fit_one_file(pieces):
        return [_merged(worker, section, made)]
    earlier = [] if worker.build.options.repack else worker.published.sections.get(section, [])
    numbers = _numbers(pieces, earlier) if len(made) > 1 else [None]
    return [
        PublishedFile(
            name=file_name(section, number),
            section=section,
            providers=[piece.provider],
            key_type=piece.key_type,
            start=piece.start,
            count=piece.count,
            size=piece.size,
            lastmod=piece.lastmod,
            blob=blob,
        )
        for (piece, blob), number in zip(made, numbers, strict=True)
    ]


def _merged(
    worker: Worker, section: str, made: Sequence[tuple[RenderedFile, Blob]]
) -> PublishedFile:
    part = worker.renderer.merge((worker.read(blob) for _, blob in made), Packer)
    return PublishedFile(
        name=section,
        section=section,
        providers=list(dict.fromkeys(piece.provider for piece, _ in made)),
        key_type="",
        start=None,
        count=part.count,
        size=part.size,
        lastmod=newest(piece.lastmod for piece, _ in made),
        blob=worker.save(section, *part.body.finish()),
    )


def _numbers(
    pieces: Sequence[RenderedFile], earlier: Sequence[PublishedFile]
) -> Sequence[int | None]:
    before = _identities((file.providers[0], file.key_type, file.start) for file in earlier)
    known = {key: number_of_file(file.name) for key, file in zip(before, earlier, strict=True)}
    now = _identities((piece.provider, piece.key_type, piece.start) for piece in pieces)
    # Only ranges of keys keep their numbers. Without any, the parts are simply counted.
    if not any(piece.key_type for piece in pieces):
        return range(len(pieces))
    kept = [known.get(key) for key in now]
    unused = count(max((number for number in kept if number is not None), default=-1) + 1)
    return [next(unused) if number is None else number for number in kept]


def _identities(ranges: Iterable[tuple[str, str, Any]]) -> list[Hashable]:
    """A file is known by its range, and by its place among the files of that range."""
    seen: Counter[str] = Counter()
    identities: list[Hashable] = []
    for key in map(json.dumps, ranges):
        identities.append((key, seen[key]))
        seen[key] += 1
    return identities
