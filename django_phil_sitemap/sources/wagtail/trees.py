"""Which of Wagtail's pages a visitor to a site can see."""

from contextlib import suppress
from functools import cache
from typing import Any

from django.conf import settings
from django.contrib.auth.models import AnonymousUser
from django.db.models import Q, QuerySet
from django.db.models.functions import Left
from django.db.models.lookups import In
from wagtail.contrib.sitemaps import Sitemap
from wagtail.coreutils import get_content_languages, get_supported_content_language_variant
from wagtail.models import Locale, PageViewRestriction

from ...providers.maker import PageMaker
from ...sites.requests import SiteRequest
from ..hosts import own_sitemap


def is_translated() -> bool:
    return getattr(settings, "WAGTAIL_I18N_ENABLED", False)


def sitemap_of_site(given: Any, maker: PageMaker) -> Any:
    """What Wagtail's own view would make. Without a request it lists the default site."""
    request: Any = SiteRequest(maker.site)
    request.user = AnonymousUser()
    options = {"request": request}
    if isinstance(given, type):
        options["alternates"] = is_translated()
    return own_sitemap(given, (Sitemap, _items), **options)


def with_listed_translations(sitemap: Any) -> Any:
    """For a class that makes its own pages. No page then names a translation that is left out."""
    get_translations, root = sitemap.get_translations, sitemap.get_wagtail_site().root_page

    @cache
    def left_out() -> set[int]:
        # A page of another site's tree is for that site's items() to list.
        return _keys(Sitemap.items(sitemap)) - _keys(sitemap.items())

    def listed(pages: Any) -> list[Any]:
        found = {page.pk: page for page in get_translations(pages) or ()}
        shown = _keys(visible(root.get_translation_model().objects.filter(pk__in=found), root))
        return [page for key, page in found.items() if key in shown and key not in left_out()]

    sitemap.get_translations = listed
    return sitemap


def visible(pages: Any, root: Any) -> Any:
    """Less what Wagtail's live() and public() leave in, and yet it does not serve to everyone."""
    return in_served_locales(pages.exclude(_restricted(pages)), root)


def in_served_locales(pages: Any, root: Any) -> Any:
    if not is_translated():
        return pages
    locales = dict(Locale.all_objects.values_list("pk", "language_code"))
    served = {key for key, code in locales.items() if code in get_content_languages()}
    with suppress(LookupError):
        # A site's first locale is often "en" where the settings say "en-us".
        get_supported_content_language_variant(locales[root.locale_id])
        served.add(root.locale_id)
    return pages if served == locales.keys() else pages.filter(locale__in=served)


def _items(stock_items: Any, sitemap: Any) -> Any:
    return visible(stock_items(sitemap), sitemap.get_wagtail_site().root_page)


def _restricted(pages: Any) -> Q:
    """The trees under a restriction, as the database of these pages has them.

    Wagtail serves an alias under its source's restrictions, but public() overlooks that.
    """
    every_page = pages.model.objects.using(pages.db)
    sources = PageViewRestriction.objects.using(pages.db).values("page_id")
    wanted = Q(pk__in=sources) | Q(alias_of__in=sources)
    found: dict[Any, str] = {}
    while new := dict(every_page.filter(wanted).exclude(pk__in=found).values_list("pk", "path")):
        found |= new
        wanted = Q(alias_of__in=new)  # An alias can have aliases.
    by_length: dict[int, list[str]] = {}
    for path in sorted(found.values()):
        by_length.setdefault(len(path), []).append(path)
    # One condition for each depth, since SQLite refuses a thousand.
    return Q(*(In(Left("path", size), x) for size, x in by_length.items()), _connector=Q.OR)


def _keys(pages: Any) -> set[int]:
    if isinstance(pages, QuerySet):
        return set(pages.values_list("pk", flat=True))
    return {page.pk for page in pages}
