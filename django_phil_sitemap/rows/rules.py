"""What a provider says of its rows, whatever kind of class it is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..providers.languages import Languages
from ..providers.maker import page_address
from ..sites.site import Site
from .expressions import Expression

Hook = Callable[[Any], Any]
# The optional values of a page, in the order in which django.contrib.sitemaps asks for them.
OPTIONAL = ("priority", "lastmod", "changefreq", "images")


@dataclass
class RowRules:
    """Each of "location" and the OPTIONAL values is a hook, is declared, or is a constant.

    The hook "languages" gives a row's languages, and the hook "urls" stands in for all the rest.
    """

    languages: Languages
    hooks: dict[str, Hook] = field(default_factory=dict)
    declared: dict[str, Expression] = field(default_factory=dict)
    constants: dict[str, Any] = field(default_factory=dict)
    # Hooks that read the constants afresh, since a hook that is run may set them for its row.
    constant_readers: dict[str, Hook] = field(default_factory=dict)
    # More fields to read beside each row, for a hook that calls super().
    lookups: Sequence[str] = ()
    prepare: Callable[[Sequence[Any]], object] | None = None
    # Whether a row can name languages beyond `languages`.
    languages_vary: bool = False
    # Whether a row is listed in a language that django-parler has no translation for.
    chooses_languages: bool = False
    # Whether the optional values are asked for in each language, and not once for the row.
    values_by_language: bool = False
    # The address of a location that is not simply a path.
    address: Callable[[Site, Any], str] = page_address
