"""The addresses of Wagtail's pages, from their columns, for types with no methods of their own."""

import copy
import inspect
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from typing import Any

from django.db.models import signals
from django.db.models.query_utils import DeferredAttribute
from django.utils import translation
from wagtail.coreutils import WAGTAIL_APPEND_SLASH, get_supported_content_language_variant
from wagtail.models import Site as WagtailSite

from ...protocol.addresses import resolve_all
from ...protocol.errors import InvalidSitemap
from ...rows.routes import compile_route
from ...sites.site import Site
from ..paged import contrib_address
from .trees import is_translated

# The members that make a page's entries, and those that make its address.
MAKE_ENTRIES = ("get_sitemap_urls", "last_published_at", "latest_revision_created_at")
MAKE_ADDRESS = (
    "get_full_url", "get_url_parts", "_get_relevant_site_root_paths", "_get_site_root_paths",
    "url_path", "__init__", "from_db",
)  # fmt: skip


def is_stock(model: Any, names: Sequence[str]) -> bool:
    """Whether these members are Wagtail's and Django's own: not overridden, and not patched."""
    members = [inspect.getattr_static(model, name) for name in names]
    functions = [getattr(x, "__func__", x) for x in members if type(x) is not DeferredAttribute]
    modules = [getattr(each, "__globals__", {}).get("__name__", "") for each in functions]
    is_own = all(each.startswith(("wagtail.models", "django.db.")) for each in modules)
    return is_own and not signals.post_init.has_listeners(model)


class Addresses:
    """What get_full_url() gives, for a column of url_paths."""

    def __init__(self, site: Site, request: Any, root_page: Any) -> None:
        self._site = site
        self._request = request
        self._root_page = root_page
        own = getattr(WagtailSite.find_for_request(request), "pk", None)
        # A page takes the first root that it lies under, and the request's site has first say.
        self._roots = sorted(WagtailSite.get_site_root_paths(), key=lambda x: x.site_id != own)

    def of(self, paths: Sequence[str]) -> list[str]:
        """The addresses, with "" for each that the page itself must give."""
        found, waiting = [""] * len(paths), list(range(len(paths)))
        for root in self._roots:
            start = root.root_path
            places = [place for place in waiting if paths[place].startswith(start)]
            if places:
                with suppress(InvalidSitemap):
                    addresses = self._under(root, [paths[place][len(start) :] for place in places])
                    for place, address in zip(places, addresses, strict=False):
                        found[place] = address
                waiting = [place for place in waiting if not paths[place].startswith(start)]
        return found

    def _under(self, root: Any, tails: list[str]) -> list[str]:
        with self._language(root.language_code):
            route = compile_route("wagtail_serve", 1)
        paths: list[Any] = route.paths({0: tails}) if route else []
        if not WAGTAIL_APPEND_SLASH:
            paths = [path and (path.rstrip("/") or "/") for path in paths]
        first = next((place for place, path in enumerate(paths) if path), None)
        if first is None:
            return []
        # Wagtail itself is asked about one, in case a release makes them in another way.
        page = copy.copy(self._root_page)
        page.url_path = root.root_path + tails[first]
        if (real := page.get_full_url(self._request)) != root.root_url + paths[first]:
            return []
        origin = "/".join(contrib_address(self._site, real).split("/")[:3])
        return resolve_all(origin, paths) or [(resolve_all(origin, [x]) or [""])[0] for x in paths]

    def _language(self, code: str) -> Any:
        """The active language stands in for the locale of which it is a variant."""
        with suppress(LookupError):
            if get_supported_content_language_variant(translation.get_language()) == code:
                return nullcontext()
        return translation.override(code) if is_translated() else nullcontext()
