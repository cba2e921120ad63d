"""How the project is set up. Settings are typed, and uncached so that override_settings works."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string

from .protocol.errors import InvalidSitemap
from .protocol.limits import MAX_BYTES, MAX_ENTRIES, Limits
from .protocol.values import check_hreflang, language_code
lazy from .protocol.exclusions import Exclusions

PREFIX = "PHIL_SITEMAP_"
DEFAULT_STORAGE = "sitemaps"


class Settings:
    @property
    def base_url(self) -> str | None:
        return _text("BASE_URL")

    @property
    def sites(self) -> list[str] | str | None:
        """The base URLs, or the dotted path of a callable that returns them."""
        value = _get("SITES")
        if not isinstance(value, str) or re.search("[/@]", value):
            return _texts("SITES") or None
        try:
            if callable(import_string(value)):
                return value
        except ImportError as error:
            raise _wrong("SITES", f"a list of base URLs or a dotted path ({error})") from error
        raise _wrong("SITES", "a list of base URLs or the dotted path of a callable")

    @property
    def site_context(self) -> Callable[[str], AbstractContextManager[object]] | None:
        """What stands in for the project's middleware, given a site's base URL."""
        path = _text("SITE_CONTEXT")
        try:
            if path is None or callable(import_string(path)):
                return import_string(path) if path else None
        except ImportError as error:
            raise _wrong("SITE_CONTEXT", f"a dotted path ({error})") from error
        raise _wrong("SITE_CONTEXT", "the dotted path of a context manager")

    @property
    def hreflangs(self) -> dict[str, str]:
        """The hreflang of each of Django's language codes that is not its own."""
        value = _get("HREFLANGS", {})
        try:
            return {language_code(code): check_hreflang(tag) for code, tag in value.items()}
        except (AttributeError, InvalidSitemap) as error:
            raise _wrong("HREFLANGS", 'a mapping such as {"jp": "ja"}') from error

    @property
    def max_age(self) -> int:
        return _number("MAX_AGE", 300, lowest=0)

    @property
    def per_file(self) -> int:
        return _number("PER_FILE", MAX_ENTRIES)

    @property
    def max_bytes(self) -> int:
        return _number("MAX_BYTES", MAX_BYTES)

    @property
    def exclude_providers(self) -> list[str]:
        return _texts("EXCLUDE_PROVIDERS")

    @property
    def exclude_paths(self) -> list[str]:
        patterns = _texts("EXCLUDE_PATHS")
        if any(re.match("(?i)https?://", pattern) for pattern in patterns):
            raise _wrong("EXCLUDE_PATHS", 'a list of paths with no host, such as ["/search/"]')
        return patterns

    @property
    def extra_sitemaps(self) -> list[str]:
        return _texts("EXTRA_SITEMAPS")

    @property
    def storage(self) -> str | None:
        """The alias in STORAGES, or None for the private folder."""
        alias = _text("STORAGE")
        if alias and alias not in settings.STORAGES:
            raise _wrong("STORAGE", f"an alias in STORAGES ({', '.join(settings.STORAGES)})")
        return alias or (DEFAULT_STORAGE if DEFAULT_STORAGE in settings.STORAGES else None)

    @property
    def serve_built(self) -> bool:
        return _flag("SERVE_BUILT", not settings.DEBUG)

    @property
    def public(self) -> bool:
        return _flag("PUBLIC", False)

    @property
    def stylesheet(self) -> bool:
        return _flag("STYLESHEET", True)

    @property
    def feed_size(self) -> int:
        return _number("FEED_SIZE", 100)

    @property
    def indexnow_key(self) -> str | None:
        key = _get("INDEXNOW_KEY")
        if not key:
            return None
        if isinstance(key, str) and re.fullmatch("[A-Za-z0-9-]{8,128}", key.strip()):
            return key.strip()
        # Unlike the others, this message must not show the value.
        raise ImproperlyConfigured(f"{PREFIX}INDEXNOW_KEY must be 8 to 128 letters, digits or -.")

    @property
    def indexnow_endpoint(self) -> str:
        endpoint = _text("INDEXNOW_ENDPOINT") or "https://api.indexnow.org/indexnow"
        return _endpoint("INDEXNOW_ENDPOINT", endpoint)

    @property
    def ping_urls(self) -> list[str]:
        return [_endpoint("PING_URLS", url) for url in _texts("PING_URLS")]

    def limits(self, per_file: int | None = None) -> Limits:
        """The limits of a part. Settings and a provider's per_file can only lower them."""
        entries = min(self.per_file, per_file or MAX_ENTRIES, MAX_ENTRIES)
        return Limits(entries, min(self.max_bytes, MAX_BYTES))


conf = Settings()
NAMES = [name for name, value in vars(Settings).items() if isinstance(value, property)]


def under_test() -> bool:
    """Whether Django's test environment is set up. It has no public flag."""
    utils = sys.modules.get("django.test.utils")
    return hasattr(getattr(utils, "_TestState", None), "saved_data")


def login_is_required() -> bool:
    """Whether LoginRequiredMiddleware, or a subclass, is installed."""
    return any(
        base.__name__ == "LoginRequiredMiddleware"
        for path in settings.MIDDLEWARE
        for base in getattr(import_string(path), "__mro__", ())
    )


def has_async_middleware() -> bool:
    """Whether any middleware needs an event loop. What it holds would not survive a fork."""
    classes = map(import_string, settings.MIDDLEWARE)
    return not all(getattr(each, "sync_capable", True) for each in classes)


def hide_password(text: str) -> str:
    """An address that is fit to show, however wrong it is. A password can hold any character."""
    return re.sub(r"(?s)\A([^@]*?://)?.*@", r"\1***@", text)


def _get(name: str, default: object = None) -> Any:
    value = getattr(settings, PREFIX + name, None)
    return default if value is None else value


def _wrong(name: str, expected: str) -> ImproperlyConfigured:
    shown = hide_password(repr(_get(name)))
    return ImproperlyConfigured(f"{PREFIX}{name} must be {expected}, not {shown}.")


def _text(name: str) -> str | None:
    value = _get(name, "")
    if not hasattr(value, "encode"):
        raise _wrong(name, "a string")
    return str(value).strip() or None


def _texts(name: str) -> list[str]:
    values = _get(name, ())
    if isinstance(values, Iterator):
        raise _wrong(name, "a list, which can be read more than once")
    if hasattr(values, "encode") or not isinstance(values, Iterable):
        raise _wrong(name, "a list of strings")
    if not all(hasattr(value, "encode") for value in values):
        raise _wrong(name, "a list of strings")
    return [str(value).strip() for value in values]


def _number(name: str, default: int, lowest: int = 1) -> int:
    digits = str(_get(name, default)).strip()
    if not re.fullmatch("0|[1-9][0-9]*", digits) or int(digits) < lowest:
        raise _wrong(name, "a whole number above zero" if lowest else "a whole number")
    return int(digits)


def _flag(name: str, default: bool) -> bool:
    value = _get(name, default)
    if value not in (True, False):
        raise _wrong(name, "True or False")
    return bool(value)


def _endpoint(name: str, url: str) -> str:
    if not re.match(r"(?i)https?://[^\s/]+\S*\Z", url):
        raise _wrong(name, "made of http:// or https:// addresses")
    return url


def excluded_paths() -> Exclusions:
    return Exclusions(conf.exclude_paths)


def is_path_excluded(address: str) -> bool:
    return bool(conf.exclude_paths and excluded_paths().pattern_for(address))
