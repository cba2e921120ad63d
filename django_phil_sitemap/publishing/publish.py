"""The last step of a build: names its files, makes sure of them, and writes the manifest."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from ..protocol.rules import InvalidSitemap
from ..protocol.times import UTC
from ..readers.jobs import RenderedFile
from ..rendering.index import site_index
from . import cleanup
from .blobs import Blob, read_packed
from .errors import BuildError, StorageFault
from .ids import new_id
from .manifest import (
    FULL,
    PARTIAL,
    UNPUBLISHED,
    Manifest,
    PublishedFile,
    delete_manifest,
    write_manifest,
)
from .numbering import section_files
from .published import Published, read_published, show_at_once
from .report import SiteReport
from .store import Store
from .summary import describe
from .worker import Result, Worker

_WRONG_DATABASE = "Is this the right database? Use --force to publish it anyway."


def prepare(worker: Worker, results: Sequence[Result], report: SiteReport) -> Manifest:
    """The build's manifest, once it is known to be fit to publish."""
    build = worker.build
    made: dict[str, list[tuple[RenderedFile, Blob]]] = {}
    for result in results:
        for piece, blob in result.pieces:
            made.setdefault(piece.section, []).append((piece, blob))
    _check_sections(worker, results, made)
    files = [file for name in sorted(made) for file in section_files(worker, name, made[name])]
    kind = FULL if build.sections is None else PARTIAL
    manifest = Manifest(build.id, kind, build.moment, build.sections or [], build.live, files)
    describe(worker, results, files, report)
    _check_outcome(worker, manifest)
    return replace(manifest, files=_safe_from_clean_up(worker, files), finished=datetime.now(UTC))


def publish(store: Store, manifest: Manifest) -> None:
    try:
        write_manifest(store, manifest)
    except StorageFault as fault:
        # Take back whatever arrived, unless the name was already a twin's of this step.
        if not isinstance(fault.__cause__, FileExistsError):
            with suppress(StorageFault):
                delete_manifest(store, manifest.name)
        raise
    finally:
        show_at_once(store.site)


def unpublish(store: Store) -> bool:
    """Return a site to live rendering. Returns whether it had a build."""
    published = read_published(store)
    found = published.exists or bool(published.faults)
    if found:
        # A manifest of its own, so that it is atomic and running builds keep their files.
        now = datetime.now(UTC)
        publish(store, Manifest(new_id(now, published.newest_id), UNPUBLISHED, now, [], [], []))
    cleanup.clean_up(store)
    return found


def _check_sections(
    worker: Worker, results: Sequence[Result], made: dict[str, list[tuple[RenderedFile, Blob]]]
) -> None:
    build, renderer = worker.build, worker.renderer
    declared = {r.job.provider: renderer.sections(r.job.provider) or () for r in results}
    for section in build.live:
        builders = [piece.provider for piece, _ in made.get(section, ())]
        builders += [name for name, sections in declared.items() if section in sections]
        if builders:
            raise BuildError(
                f"The section {section!r} is live, but {builders[0]} adds to it and is not. "
                "All its providers must agree."
            )
    known = {*made, *build.live, *worker.published.sections, *worker.published.live}
    known.update(*declared.values())
    for section in build.options.sections:
        if section not in known and not any(
            renderer.is_family(name, section) for name in renderer.names
        ):
            names = ", ".join(sorted(known)[:20])
            raise BuildError(f"No provider has a section {section!r}. The sections are: {names}.")


def _check_outcome(worker: Worker, manifest: Manifest) -> None:
    before = worker.published
    after = Published([*before.manifests, manifest])
    try:
        site_index(worker.renderer.site, after.listing())
    except InvalidSitemap as error:
        raise BuildError(f"{error} Use fewer sections, or larger files.") from None
    if worker.build.options.force:
        return
    if not after.files and not after.live:
        if not worker.renderer.names:
            raise BuildError("No provider is registered. Put @register on one in a sitemaps.py.")
        raise BuildError(f"The build has no pages. {_WRONG_DATABASE}")
    covered = before.sections if manifest.kind == FULL else manifest.sections
    rebuilt = [section for section in covered if section not in after.live]
    had = sum(file.count for section in rebuilt for file in before.sections.get(section, ()))
    has = sum(file.count for file in manifest.files)
    if had > 100 and has * 2 < had:
        raise BuildError(
            f"The build has {has:,} pages where {had:,} are published. {_WRONG_DATABASE}"
        )


def _safe_from_clean_up(worker: Worker, files: list[PublishedFile]) -> list[PublishedFile]:
    """A long build copies the files that it reuses, which may be about to be deleted."""
    age = datetime.now(UTC) - worker.build.moment
    if age > cleanup.LONGEST_BUILD:
        raise BuildError("The build took over a day, so its first files may have been deleted.")
    if age < cleanup.GRACE / 2:
        return files

    def copied(file: PublishedFile) -> PublishedFile:
        packed = read_packed(worker.store, file.blob)
        return replace(file, blob=worker.save(file.section, file.blob.hash, packed, reuse=False))

    return [file if worker.wrote(file.blob) else copied(file) for file in files]
