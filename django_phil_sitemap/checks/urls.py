"""Checks that the sitemap is where its base URL and the URLconf say that it is."""

from urllib.parse import unquote

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.urls import NoReverseMatch, Resolver404, resolve, reverse
from django.utils import translation

from ..conf import PREFIX, conf, hide_password
from ..protocol.errors import InvalidSitemap
from ..providers.languages import language_codes
from ..rendering.index import extra_sitemaps
from ..sites.resolver import written_base_urls
from ..sites.site import Site, default_language
from ..sites.urlconfs import has_other_urlconfs
from ..sources.problems import Messages, message

_PACKAGE = __name__.partition(".")[0]


def check_base_urls() -> Messages:
    setting = f"{PREFIX}SITES" if conf.sites else f"{PREFIX}BASE_URL"
    hint = 'Use the address that visitors see, such as "https://www.example.com".'
    sites = []
    for url in written_base_urls():
        try:
            sites.append(Site.parse(url))
        except InvalidSitemap as error:
            yield message("E001", f"{setting} is wrong. {error}", hint)
    all_base_urls = tuple(site.origin + site.prefix for site in sites)
    for site in sites:
        if surplus := _surplus_path(site):
            problem = f"{setting} has {site.base_url}, which ends in {surplus}."
            yield message("W016", f"{problem} Every file would be listed at a 404.", hint)
        try:
            extra_sitemaps(Site(site.origin, site.prefix, all_base_urls))
        except ImproperlyConfigured as error:
            text = hide_password(str(error))
            yield message("E002", text, "List paths or addresses of this site.")


def _surplus_path(site: Site) -> str:
    """What the end of a base URL is, if the URLconf adds that to addresses itself."""
    path = unquote(site.prefix).rstrip("/")
    if not path or path == (settings.FORCE_SCRIPT_NAME or "").rstrip("/"):
        return ""
    if path.rpartition("/")[2].lower() in [*language_codes(True), settings.LANGUAGE_CODE.lower()]:
        return "a language prefix"
    included_at = site.directory.removeprefix(site.base_url)
    if included_at != "/" and site.prefix.endswith(included_at):
        return "the prefix under which the sitemap's URLs are included"
    return ""


def check_patterns() -> Messages:
    if not getattr(settings, "ROOT_URLCONF", None):
        return
    hint = 'Put path("", include("django_phil_sitemap.urls")) in the root URLconf'
    with Site("http://localhost", "/").pinned():
        try:
            path = reverse("phil_sitemap:index")
        except NoReverseMatch:
            if not has_other_urlconfs():
                yield message("W002", "The sitemap's URLs are not included.", f"{hint}.")
            return
        if path.startswith(f"/{default_language()}/") or _depends_on_language(path):
            problem = "The sitemap's URLs are inside i18n_patterns, so each language has an index."
            yield message("W004", problem, f"{hint}, outside i18n_patterns.")
        elif path != "/sitemap.xml":
            problem = f"The index is at {path}, so it can list only pages under that directory."
            yield message("W003", problem, f"{hint}, with no prefix.")
        elif any(map(_is_shadowed, (path, "/sitemap-section.xml"))):
            problem = "An earlier URL pattern answers the sitemap's addresses."
            yield message("W006", problem, "Remove the old sitemap view, or move the include up.")


def _depends_on_language(path: str) -> bool:
    with translation.override("de" if default_language() == "fr" else "fr"):
        return reverse("phil_sitemap:index") != path


def _is_shadowed(path: str) -> bool:
    try:
        return not resolve(path).func.__module__.startswith(_PACKAGE)
    except Resolver404:
        return False
