"""Keeps a refresh off the replicas, which may not have its change yet.

A provider can run its queries itself, so only a router reaches them all.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from django.db import router
from django.db.models import Model

from .changes import are_kin

_changed_models: ContextVar[Collection[type[Model]]] = ContextVar("changed_models", default=())


class _PrimaryRouter:
    """Outside a refresh it has no opinion, so the project's own routers decide."""

    def db_for_read(self, model: type[Model], **hints: Any) -> str | None:
        changed = _changed_models.get()
        if any(are_kin(model, each) for each in changed):
            return router.db_for_write(model, **hints)
        if not changed or not model._meta.managed:
            return None
        # A model that is only ever read may have no table where it would be written.
        primary = router.db_for_write(model, **hints)
        return primary if router.allow_migrate_model(primary, model) else None


_ROUTER = _PrimaryRouter()


@contextmanager
def reading_the_primary(changed_models: Collection[type[Model]]) -> Iterator[None]:
    if router.routers and _ROUTER not in router.routers:
        router.routers = [_ROUTER, *router.routers]
    with _changed_models.set(changed_models):
        yield
