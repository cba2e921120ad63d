"""System checks. They make no query, since they also run before the first migrate."""

from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches

from django.conf import settings
from django.core.checks import CheckMessage
from django.core.exceptions import ImproperlyConfigured
from django.urls import NoReverseMatch, Resolver404, resolve, reverse
from django.utils import translation

from .conf import NAMES, PREFIX, conf, login_is_required
from .protocol.errors import InvalidSitemap
from .protocol.limits import MAX_BYTES, MAX_ENTRIES
from .providers import registry
from .providers.base import UrlProvider, dotted_path
from .providers.log import RowLog
from .providers.pages import PageMaker
from .rendering.renderer import extra_sitemaps
from .sites.patterns import site_patterns
from .sites.resolver import site_at
from .sites.site import Site, default_language
from .sites.urlconfs import has_other_urlconfs, import_sitemaps
from .sources import source_for
from .sources.base import Source
from .sources.problems import Messages, message
from .storage.store import PRIVATE_FOLDER, storage_options


def check_project() -> list[CheckMessage]:
    messages = [*_setting_names(), *_setting_values()]
    if not any(each.is_serious() for each in messages):
        messages += [*_limits(), *_addresses(), *_urls(), *_login(), *_storage()]
        messages += [*_providers(), *_provider_sites()]
    return messages


def check_deployment() -> list[CheckMessage]:
    if any(_setting_values()):
        return []
    messages = []
    if not conf.storage:
        problem = f"Built sitemaps go to BASE_DIR/{PRIVATE_FOLDER}, which is local to one machine."
        hint = 'If the site runs on several, or in containers, define STORAGES["sitemaps"].'
        messages.append(message("W010", problem, hint))
    if not conf.base_url and not conf.sites:
        problem = "The site's address comes from the sites framework or from each request."
        messages.append(message("W011", problem, f"Set {PREFIX}BASE_URL."))
    return messages


def _storage() -> Messages:
    if storage_options() is None:
        problem = "The project has no BASE_DIR, so build_sitemaps has nowhere to store a build."
        hint = 'Define STORAGES["sitemaps"], or BASE_DIR. Live sitemaps and --dry-run need neither.'
        yield message("W014", problem, hint)


def _setting_names() -> Messages:
    known = [PREFIX + name.upper() for name in NAMES]
    for name in dir(settings):
        if name.startswith(("PHIL_SITEMAP", "PHILSITEMAP")) and name not in known:
            closest = get_close_matches(name, known, n=1, cutoff=0)[0]
            yield message("W001", f"{name} is not a setting.", f"Did you mean {closest}?")


def _setting_values() -> Messages:
    for name in NAMES:
        try:
            getattr(conf, name)
        except ImproperlyConfigured as error:
            code = "E003" if name == "storage" else "E002"
            yield message(code, str(error), "Correct the setting, or remove it.")


def _limits() -> Messages:
    for name, most in (("per_file", MAX_ENTRIES), ("max_bytes", MAX_BYTES)):
        if getattr(conf, name) > most:
            problem = f"{PREFIX}{name.upper()} is above the protocol's limit of {most:,}."
            yield message("E004", problem, "Lower it, or remove it.")


def _addresses() -> Messages:
    if conf.sites and conf.base_url:
        problem = f"{PREFIX}BASE_URL is ignored, since {PREFIX}SITES is set."
        yield message("W005", problem, "Remove one of them.")
    if isinstance(conf.sites, str):
        return  # The callable may make a query.
    name = "SITES" if conf.sites else "BASE_URL"
    for url in conf.sites or ([conf.base_url] if conf.base_url else []):
        try:
            extra_sitemaps(replace(site_at(url), needs_request=False))
        except InvalidSitemap as error:
            hint = 'Use the address that visitors see, such as "https://www.example.com".'
            yield message("E001", f"{PREFIX}{name} is wrong. {error}", hint)
        except ImproperlyConfigured as error:
            yield message("E002", str(error), "List paths or addresses of this site.")


def _urls() -> Messages:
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
        return not resolve(path).func.__module__.startswith(str(__package__))
    except Resolver404:
        return False


def _login() -> Messages:
    if not conf.public and login_is_required():
        problem = "LoginRequiredMiddleware keeps the sitemap private, so crawlers cannot read it."
        yield message("W007", problem, f"Set {PREFIX}PUBLIC = True to open it to everyone.")


def _providers() -> Messages:
    import_sitemaps()
    left_out = conf.exclude_providers
    declared: dict[str, list[tuple[type[UrlProvider], Source]]] = {}
    site = Site("http://localhost", "/")
    with site.pinned():
        for cls in registry.classes:
            # An __init__ may make a query. Such a class is checked when it first runs.
            if (name := dotted_path(cls)) in left_out or cls.__init__ is not object.__init__:
                continue
            reader = source_for(cls, PageMaker(site, RowLog(name)))
            for problem in reader.declared_problems():
                # Another host's URLconf may have the pattern.
                if problem.id != "phil_sitemap.E106" or not (cls.sites or has_other_urlconfs()):
                    problem.obj = name
                    yield problem
            if (section := reader.declared_section) and not cls.sites:
                declared.setdefault(section, []).append((cls, reader))
    for section, providers in declared.items():
        yield from _shared_section(section, providers)
    if not registry.mappings:
        for name in set(left_out) - set(map(dotted_path, registry.classes)):
            text = f"{PREFIX}EXCLUDE_PROVIDERS names {name!r}, which is not registered."
            yield message("W008", text, "Use the dotted path of the module that defines it.")


def _provider_sites() -> Messages:
    hint = 'List hosts or base URLs, such as "docs.example.com".'
    known = _known_sites()
    for name, sites in registry.declared_sites():
        try:
            patterns = site_patterns(sites)
        except InvalidSitemap as error:
            yield message("E111", f"{name}: {error}", hint)
            continue
        for pattern in patterns:
            if known and not any(map(pattern.matches, known)):
                problem = f"sites has {pattern.text!r}, which is none of the project's sites."
                yield message("W015", f"{name}: {problem}", hint)


def _known_sites() -> list[Site]:
    urls = [] if isinstance(conf.sites, str) else conf.sites or []
    with suppress(InvalidSitemap):  # That is E001.
        return list(map(Site.parse, urls))
    return []


def _shared_section(section: str, providers: list[tuple[type[UrlProvider], Source]]) -> Messages:
    names = " and ".join(cls.__name__ for cls, _ in providers)
    if sum(cls.section is None for cls, _ in providers) > 1:
        problem = f"{names} both default to the section {section!r}."
        yield message("W009", problem, "Set section on each, to the same name if they share it.")
    if len({reader.live for _, reader in providers}) > 1:
        problem = f"{names} share the section {section!r}, but disagree on live."
        yield message("E110", problem, "Set live = True on all of them, or on none.")
