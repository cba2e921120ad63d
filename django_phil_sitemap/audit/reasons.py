"""What explain_address() can say of an address, in words for someone who edits the site."""

from dataclasses import dataclass

from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _

from .rows import Row

_FIX_PAGE = _("If search engines should find this page, ask a developer to correct that.")
_FIX_DATA = _("Correct the data, or show the details to a developer.")
_USE_OTHER = _("Use that address instead.")

# Each code has a clause and a next step. The most telling come first.
WORDS = {
    "other-host": (
        _("only addresses under %(other)s can be listed"),
        _("Ask about an address of this site."),
    ),
    "removed": (_("the next build will remove it"), _("If that is intended, nothing is needed.")),
    "excluded": (
        _("it matches “%(other)s” in the setting PHIL_SITEMAP_EXCLUDE_PATHS"),
        _("If it should be listed, ask a developer to change that setting."),
    ),
    "not-built-yet": (
        _("it is newer than the last build"),
        _("Wait for the next build, or have build_sitemaps run now."),
    ),
    "skipped": (
        _("it was skipped because of a fault in its data"),
        _FIX_DATA,
    ),
    "private": (_("the page asks visitors to log in"), _FIX_PAGE),
    "redirect": (_("it redirects to %(other)s"), _USE_OTHER),
    "near-miss": (_("the sitemap has %(other)s (difference: %(differences)s)"), _USE_OTHER),
    "near-miss-today": (
        _("the next build will list %(other)s (difference: %(differences)s)"),
        _USE_OTHER,
    ),
    "no-page": (_("%(row)s has no page of its own"), _FIX_PAGE),
    "not-in-queryset": (
        _("%(row)s is not among the items chosen for listing"),
        _("Check that it is published and public. If it is, show the details to a developer."),
    ),
    "moved": (_("%(row)s has the address %(other)s for search engines"), _USE_OTHER),
    "not-found": (
        _("there is no such page for visitors"),
        _("Check the address, and that the page is published."),
    ),
    "status": (_("the page answers visitors with an error (%(other)s)"), _FIX_PAGE),
    "noindex": (_("the page is marked noindex, so search engines ignore it"), _FIX_PAGE),
    "canonical": (_("the page names %(other)s as its canonical address"), _USE_OTHER),
    "no-provider": (
        _("the page exists, but nothing adds it"),
        _("If it should be listed, ask a developer to add it to a provider."),
    ),
    "dropped": (
        _("a faulty value, such as an image or a date, was left out of its entry"),
        _FIX_DATA,
    ),
}


@dataclass(frozen=True)
class Reason:
    code: str
    message: str
    next_step: str
    detail: str = ""  # For a developer: the provider's name, or the error.


@dataclass(frozen=True)
class Fact:
    """A reason before it is put into words."""

    code: str
    detail: str = ""
    row: Row | None = None
    other: str = ""  # The address, pattern or status that the clause names.
    differences: str = ""

    @property
    def rank(self) -> int:
        return list(WORDS).index(self.code)

    @property
    def clause(self) -> str:
        return str(WORDS[self.code][0]) % {**vars(self), "row": self.row and self.row.title}

    def reason(self) -> Reason:
        return Reason(self.code, f"{capfirst(self.clause)}.", str(WORDS[self.code][1]), self.detail)
