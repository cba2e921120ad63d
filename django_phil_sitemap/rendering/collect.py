"""Lists a site's pages as values, for a project's own tests."""

from datetime import datetime

from ..protocol.names import check_section
from ..protocol.pages import Url
from ..protocol.rules import InvalidSitemap
from ..protocol.times import UTC
from ..providers.log import GaveUp, RowLog
from ..sites.resolver import current_site, site_at
from .renderer import Renderer
from .spool import Container


def list_urls(section: str | None = None, *, base_url: str | None = None) -> list[Url]:
    """The Urls of the site or of one section, from today's data. A bad row is an error."""
    site = site_at(base_url) if base_url else current_site()
    renderer = Renderer(site, datetime.now(UTC))
    wanted = None if section is None else [check_section(section)]
    found: dict[tuple[str, str], Url] = {}
    for name in renderer.names:
        if section is None or renderer.may_have(name, section):
            reader = renderer.reader(name)
            log = reader.provider._log = RowLog(name, tolerance=0)
            container = Container(site, renderer.sections(name), wanted)
            try:
                with site.pinned():
                    reader.provider.provide(container, section)
            except GaveUp:
                raise InvalidSitemap(log.reasons[0]) from None
            for each, urls in container.pages.items():
                for url in urls or ():
                    found.setdefault((each, url.loc), url)
    return [found[key] for key in sorted(found, key=lambda key: key[0])]
