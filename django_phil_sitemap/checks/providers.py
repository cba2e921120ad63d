"""Checks of what is registered."""

from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from django.db.models import QuerySet

from ..conf import PREFIX, conf
from ..protocol.errors import InvalidSitemap
from ..providers import registry
from ..providers.base import UrlProvider, dotted_path
from ..providers.languages import language_codes
from ..providers.log import RowLog
from ..providers.maker import PageMaker
from ..sites.patterns import site_patterns
from ..sites.resolver import written_base_urls
from ..sites.site import Site
from ..sites.urlconfs import has_other_urlconfs, import_sitemaps
from ..sources import source_for
from ..sources.problems import Messages, check_reusable, message
from .clocks import clock_reading


def check_providers() -> Messages:
    import_sitemaps()
    yield from _declarations()
    yield from _excluded_names()
    yield from _sites()
    for name, registered in _registered():
        members = _members(registered)
        for problem in [*_frozen_clocks(members), *_languages(members)]:
            problem.obj = name
            yield problem


def _declarations() -> Messages:
    by_section: dict[str, list[type[UrlProvider]]] = {}
    site = Site("http://localhost", "/")
    with site.pinned():
        for cls in registry.classes:
            name = dotted_path(cls)
            # An __init__ may make a query. Such a class is checked when it first runs.
            if registry.is_excluded(name) or cls.__init__ is not object.__init__:
                continue
            source = source_for(cls, PageMaker(site, RowLog(name)))
            for problem in source.declared_problems():
                # Another host's URLconf may have the pattern.
                if problem.id != "phil_sitemap.E106" or not (cls.sites or has_other_urlconfs()):
                    problem.obj = name
                    yield problem
            if source.declared_section and not cls.sites:
                by_section.setdefault(str(source.declared_section), []).append(cls)
    for section, classes in by_section.items():
        yield from _shared_section(section, classes)


def _shared_section(section: str, classes: list[type[UrlProvider]]) -> Messages:
    names = " and ".join(cls.__name__ for cls in classes)
    if len([cls for cls in classes if cls.section is None]) > 1:
        problem = f"{names} both default to the section {section!r}."
        yield message("W009", problem, "Set section on each, to the same name if they share it.")
    if len({bool(cls.live) for cls in classes}) > 1:
        problem = f"{names} share the section {section!r}, but disagree on live."
        yield message("E110", problem, "Set live = True on all of them, or on none.")


def _excluded_names() -> Messages:
    if registry.mappings:
        return  # Listing a lazy mapping could make a query.
    for name in set(conf.exclude_providers) - set(map(dotted_path, registry.classes)):
        text = f"{PREFIX}EXCLUDE_PROVIDERS names {name!r}, which is not registered."
        yield message("W008", text, "Use the dotted path of the module that defines it.")


def _sites() -> Messages:
    hint = 'List hosts or base URLs, such as "docs.example.com".'
    known = []
    with suppress(InvalidSitemap):  # That is E001.
        known = list(map(Site.parse, written_base_urls()))
    for name, sites in registry.declared_sites():
        try:
            patterns = site_patterns(sites)
        except InvalidSitemap as error:
            yield message("E111", f"{name}: {error}", hint)
            continue
        if not patterns:
            yield message("W015", f"{name}: sites is empty, so no site lists it.", hint)
        for pattern in patterns:
            if known and not any(map(pattern.matches, known)):
                problem = f"sites has {pattern.text!r}, which is none of the project's sites."
                yield message("W015", f"{name}: {problem}", hint)


def _registered() -> Iterator[tuple[str, object]]:
    """The name of each class or object that can be looked at without running any of its code."""
    found: dict[str, object] = {dotted_path(cls): cls for cls in registry.classes}
    for mapping in registry.mappings:
        if isinstance(mapping, dict):
            entries = map(registry.ContribEntry._make, dict.items(mapping))
            found.update((entry.name, entry.sitemap) for entry in entries)
    return ((name, each) for name, each in found.items() if not registry.is_excluded(name))


def _members(registered: Any) -> Mapping[str, Any]:
    """Its attributes as they were written, so that no property is run."""
    owners = registered.__mro__ if isinstance(registered, type) else type(registered).__mro__
    return ChainMap(*(getattr(owner, "__dict__", {}) for owner in [registered, *owners]))


def _frozen_clocks(members: Mapping[str, Any]) -> Messages:
    for name, value in members.items():
        # isinstance() would evaluate a lazy object.
        if issubclass(type(value), QuerySet) and (reading := clock_reading(value)):
            problem = (
                f"{name} is filtered by {reading}, which seems to have been read from the clock "
                "when its module was imported. It will not move on while the process runs."
            )
            method = "get_queryset()" if "provide" in members else "items()"
            hint = f"Use django.db.models.functions.Now(), or make the queryset in {method}."
            yield message("W017", problem, hint)


def _languages(members: Mapping[str, Any]) -> Messages:
    languages = members.get("languages")
    if members.get("i18n"):
        try:
            check_reusable(languages, "languages")
        except InvalidSitemap as error:
            yield message("E102", str(error), "Correct the class's languages.")
    is_used = members.get("i18n") or "provide" in members
    if not is_used or not issubclass(type(languages), (list, tuple, set, dict)):
        return
    known = {code.partition("-")[0] for code in language_codes(True)}
    with suppress(InvalidSitemap):  # That is E102.
        for code in language_codes(members["languages"]):
            if code.partition("-")[0] not in known:
                problem = f"languages has {code!r}, which is not in the LANGUAGES setting."
                yield message("W018", problem, "Correct the code, or add it to LANGUAGES.")
