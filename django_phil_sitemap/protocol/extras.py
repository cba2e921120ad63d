"""The optional parts of a page, and how they keep their faults while a provider runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from .errors import InvalidSitemap

_forgiving = ContextVar("forgiving", default=False)
on_localhost = ContextVar("on_localhost", default=False)


@contextmanager
def forgiving(is_localhost: bool) -> Iterator[None]:
    """Within this, an Extra keeps its faults, and a localhost site's values can be on its host."""
    tokens = _forgiving.set(True), on_localhost.set(is_localhost)
    try:
        yield
    finally:
        for token in tokens:
            token.var.reset(token)


class Extra:
    """An optional part of a page. Hooks make these before the page, which must outlive a bad one.

    Url refuses one that has faults, so it is written only by those who mend it or leave it out.
    """

    faults: tuple[InvalidSitemap, ...] = ()
    is_usable = True

    def _fault(self, error: InvalidSitemap, *, fatal: bool = True) -> None:
        if not _forgiving.get():
            raise error
        vars(self).update(faults=(*self.faults, error), is_usable=self.is_usable and not fatal)
