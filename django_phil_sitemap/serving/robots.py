"""The line of robots.txt that names the index."""

import logging

from django.core.exceptions import ImproperlyConfigured
from django.db import Error as DatabaseError
from django.http import HttpRequest

from ..sites.resolver import UnknownSite, current_site, site_for

logger = logging.getLogger("django_phil_sitemap")


def sitemap_line(request: HttpRequest | None) -> str:
    try:
        site = current_site() if request is None else site_for(request)
    except (UnknownSite, ImproperlyConfigured, DatabaseError) as error:
        # A 5xx on robots.txt forbids all crawling, which is far worse than a missing line.
        logger.warning("robots.txt has no Sitemap line. %s", error)
        return ""
    return f"Sitemap: {site.index_url}"
