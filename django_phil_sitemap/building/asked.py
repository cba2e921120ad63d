"""Refuses a --section that none of the sites has, before any of them is built."""

from collections.abc import Iterable
from functools import partial

from ..rendering.renderer import Renderer
from ..report import BuildError, some_of
from ..storage.published import read_published
from .build import Build, BuildState
from .options import BuildOptions


def check_asked(urls: Iterable[str], options: BuildOptions) -> None:
    known: set[str] = set()
    for url in urls:
        if known.issuperset(options.sections):
            return
        build = Build(BuildState(url, options))
        try:
            known |= build.step(partial(_known_sections, build))
        except BuildError:
            return  # That site may have the section, and its own build will say what is wrong.
    for section in sorted(set(options.sections) - known):
        names = some_of(sorted(known)) or "none"
        raise BuildError(f"No provider has a section {section!r}. The sections are: {names}.")


def _known_sections(build: Build) -> set[str]:
    """Those that are published, and those of the ones asked for that a provider may have."""
    published, renderer = read_published(build.store), Renderer(build.site)
    known = {*published.sections, *published.live}
    return known.union(
        section
        for section in set(build.options.sections) - known
        for name in renderer.names
        if renderer.declared(name).divides(section) or renderer.may_have(name, section)
    )
