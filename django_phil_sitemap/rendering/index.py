"""A site's index."""

from collections.abc import Mapping

from django.core.exceptions import ImproperlyConfigured

from ..conf import conf
from ..protocol.errors import InvalidSitemap, invalid
from ..protocol.writer import write_index
from ..sites.site import Site

# The names of some files, in the index's order, each with the date of its newest page.
Listing = dict[str, str | None]


def site_index(site: Site, lastmods: Mapping[str, str | None]) -> bytes | None:
    """The index for these file names, or None if there is nothing to list."""
    entries = {site.file_url(name): lastmod for name, lastmod in lastmods.items()}
    for address in extra_sitemaps(site):
        entries.setdefault(address, None)
    return write_index(list(entries.items()), conf.stylesheet) if entries else None


def extra_sitemaps(site: Site) -> list[str]:
    """A path is listed by every site, and an absolute address by its own."""
    try:
        addresses = [site.address(location) for location in conf.extra_sitemaps]
        for address in addresses:
            if address == site.index_url:
                raise invalid("sitemap", address, "an index cannot list an index")
            if not (
                site.owns(address) or address.startswith(site.all_base_urls) or site.is_localhost
            ):
                raise invalid("sitemap", address, f"it must lie under {site.directory}")
    except InvalidSitemap as error:
        raise ImproperlyConfigured(f"PHIL_SITEMAP_EXTRA_SITEMAPS is wrong. {error}") from None
    return list(filter(site.owns, addresses))
