"""explain_address(): whether the sitemap lists an address, and if not, why."""

from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import parse_qs, urlsplit

from django.contrib.auth import REDIRECT_FIELD_NAME
from django.core.exceptions import ImproperlyConfigured
from django.utils.translation import gettext as _

from ..conf import conf
from ..sites.context import as_site
from ..sites.resolver import base_urls, site_at
from .crawler import Crawler
from .pages import FetchedPage
from .pasted import read_pasted, split_pasted
from .reasons import Fact, Reason
from .rows import Row
from .search import Occurrence, Search


@dataclass
class Explanation:
    address: str
    base_url: str
    index_url: str
    built: bool
    summary: str  # The answer, in one sentence.
    next_step: str
    published: list[Occurrence]
    today: list[Occurrence]
    rows: list[Row]
    reasons: list[Reason]
    # What could not be read. An empty list above then means "not as far as is known".
    errors: list[str]


def explain_address(address: str, *, base_url: str | None = None) -> Explanation:
    """Takes an address on any site, or a path on `base_url`, which defaults to the first site."""
    return explain_among(address, _base_urls(address, base_url))


def explain_among(text: str, base_urls: list[str]) -> Explanation:
    """It reads no site but these."""
    site, address = read_pasted(text, list(map(site_at, base_urls)))
    search = as_site(site, lambda: Search(site, address).run())
    # The words are chosen out here, where the caller's language is active.
    facts = [*_facts_of_search(search), *_facts_of_page(search)]
    if not (facts or search.today.exact or search.errors):
        facts.append(Fact("no-provider"))
    facts.sort(key=lambda fact: fact.rank)
    summary, next_step = _verdict(search, facts)
    return Explanation(
        address=address,
        base_url=site.base_url,
        index_url=site.index_url,
        built=search.is_built,
        summary=summary,
        next_step=next_step,
        published=search.published.exact,
        today=search.today.exact,
        rows=list(dict.fromkeys(search.rows)),
        reasons=[fact.reason() for fact in facts],
        errors=search.errors,
    )


def _base_urls(address: str, base_url: str | None) -> list[str]:
    if base_url:
        return [base_url, *base_urls()] if conf.sites else [base_url]
    try:
        return base_urls()
    except ImproperlyConfigured:
        # A live site may take its address from each request.
        if origin := split_pasted(address, [])[0]:
            return [f"https:{origin}" if origin.startswith("//") else origin]
        raise


def _facts_of_search(search: Search) -> Iterator[Fact]:
    published, today = search.published, search.today
    if not search.errors and today.exact and not published.exact:
        yield Fact("not-built-yet")
    if not search.errors and published.exact and not today.exact:
        yield Fact("removed")
    if today.exact:
        yield from (fact for fact in search.facts if fact.code == "dropped")
        return
    # Several providers may have something to say of one row, and the most telling is enough.
    told: dict[object, Fact] = {}
    for fact in sorted(search.facts, key=lambda fact: fact.rank):
        told.setdefault(fact.detail if fact.code == "skipped" else fact.row, fact)
    yield from told.values()
    if nearest := published.nearest or today.nearest:
        differences = ", ".join(map(_, search.likeness.differences(nearest)))
        code = "near-miss" if published.nearest else "near-miss-today"
        yield Fact(code, other=nearest, differences=differences)


def _facts_of_page(search: Search) -> Iterator[Fact]:
    if not search.site.owns(search.address):
        yield Fact("other-host", other=search.site.directory)
        return
    page = FetchedPage(Crawler(search.site), search.address)
    answer = page.answer
    if REDIRECT_FIELD_NAME in parse_qs(urlsplit(answer.redirect or "").query):
        yield Fact("private")
    elif answer.redirect:
        yield Fact("redirect", other=page.absolute(answer.redirect) or answer.redirect)
    elif answer.status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
        yield Fact("not-found")
    elif not answer.is_ok:
        yield Fact("status", other=answer.outcome)
    elif page.is_noindex:
        yield Fact("noindex")
    elif target := page.other_canonical():
        yield Fact("canonical", other=target)


def _verdict(search: Search, facts: list[Fact]) -> tuple[str, str]:
    """The summary and the next step."""
    if search.errors and not search.published.exact:
        return (
            _("Part of the sitemap could not be read, so it is not known whether this is listed."),
            _("Show the errors to a developer."),
        )
    if not facts:
        return _("This address is in the sitemap."), _("Nothing is needed.")
    if search.published.exact:
        sentence = _("This address is in the sitemap, but %(reason)s.")
    else:
        sentence = _("This address is not in the sitemap: %(reason)s.")
    return sentence % {"reason": facts[0].clause}, facts[0].reason().next_step
