"""The two ways in which the page shows a long list."""

from typing import Any, NamedTuple

from django.core.paginator import Page, Paginator
from django.http import HttpRequest

_ROWS_PER_PAGE = 100
_SHOWN_UNFOLDED = 10


class Folded(NamedTuple):
    """A list whose end is folded away."""

    shown: list[str]
    rest: list[str]

    @classmethod
    def of(cls, items: list[str]) -> Folded:
        return cls(items[:_SHOWN_UNFOLDED], items[_SHOWN_UNFOLDED:])

    @property
    def total(self) -> int:
        return len(self.shown) + len(self.rest)


def page_of(items: list[Any], request: HttpRequest) -> Page[Any]:
    return Paginator(items, _ROWS_PER_PAGE).get_page(request.GET.get("p"))
