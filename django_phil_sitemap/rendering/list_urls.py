"""list_urls(): today's pages as values, for a project's own tests."""

from ..protocol.errors import InvalidSitemap
from ..protocol.names import check_section
from ..protocol.pages import Url
from ..protocol.splitter import Nowhere
from ..protocol.writer import Entries
from ..sites.context import as_site
from ..sites.resolver import current_site, site_at
from ..sources.base import Job
from .renderer import Renderer
from .units import Selection, UnitRenderer


def list_urls(section: str | None = None, *, base_url: str | None = None) -> list[Url]:
    """The Urls of the site or of one section, from today's data, in the order of its files.

    A bad row or a bad optional value is an error.
    """
    site = site_at(base_url) if base_url else current_site()
    wanted = None if section is None else [check_section(section)]
    found: dict[str, dict[str, Url]] = {}

    def collect(name: str, entries: Entries) -> None:
        pages = found.setdefault(name, {})
        for url in entries.urls():
            pages.setdefault(url.loc, url)

    def read() -> None:
        renderer = Renderer(site)
        for name in renderer.names:
            if section is None or renderer.may_have(name, section):
                # The files are written too, since only that finds a page too large for one.
                unit = UnitRenderer(
                    renderer, Selection(Job(name, wanted)), Nowhere, lambda *_: None
                )
                log = unit.render(tolerance=0, watch=collect)
                if log.skipped or log.dropped:
                    raise InvalidSitemap([*log.reasons, *log.dropped_reasons][0])

    as_site(site, read)
    return [url for name in sorted(found) for url in found[name].values()]
