"""The optional parts of a page, and how they keep their faults while a provider runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from .addresses import canonical, resolve
from .errors import InvalidSitemap

_forgiving = ContextVar("forgiving", default=False)
on_localhost = ContextVar("on_localhost", default=False)
_base: ContextVar[tuple[str, str] | None] = ContextVar("base", default=None)


@contextmanager
def forgiving(is_localhost: bool, base: tuple[str, str] | None = None) -> Iterator[None]:
    """Within this, an Extra keeps its faults, and a localhost site's values can be on its host.

    `base` is the site's origin and directory. Given that, an Extra's address can be a path.
    """
    with _forgiving.set(True), on_localhost.set(is_localhost), _base.set(base):
        yield


def address_of_extra(location: object, allow_localhost: bool) -> str:
    allow_localhost = allow_localhost or on_localhost.get()
    if base := _base.get():
        return resolve(*base, location, allow_localhost)
    return canonical(location, allow_localhost)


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
