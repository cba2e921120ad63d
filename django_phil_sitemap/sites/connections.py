"""Chooses the database connections of a thread that works for a site.

A database session can know who its user is, as with row-level security. So the thread gets
connections of its own, and borrows the caller's only where it must or where nothing can leak.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from django.db import connections

from ..conf import under_test

# What CONN_MAX_AGE lets one thread leave for the next, by process and alias. A forked process
# must not use its parent's.
_idle: dict[tuple[int, str], Any] = {}


class ThreadConnections:
    """A connection for each alias. Make it in the calling thread."""

    def __init__(self, committed_only: bool) -> None:
        self._borrowed = [each for each in _callers() if _is_lent(each, committed_only)]
        lent = {each.alias for each in self._borrowed}
        self._own = [_take(alias) for alias in connections if alias not in lent]
        self._all = [*self._borrowed, *self._own]

    @contextmanager
    def shared(self) -> Iterator[None]:
        """Lets another thread use them. Afterwards Django refuses that thread's queries."""
        with ExitStack() as stack:
            for each in connections.all(initialized_only=True):
                _restore_tenant_later(each, stack)
            for each in self._all:
                each.inc_thread_sharing()
                stack.callback(each.dec_thread_sharing)
            yield

    def install(self) -> None:
        """Makes them the current thread's."""
        for each in self._all:
            connections[each.alias] = each
            # The database may have restarted since an open connection was last used.
            if each.connection is not None and not _in_transaction(each) and not each.is_usable():
                each.close()

    def cancel_queries(self) -> None:
        """Asks each database to stop what it is doing. MySQL's drivers have no way to ask."""
        for each in self._all:
            method = "interrupt" if each.vendor == "sqlite" else "cancel"
            if cancel := getattr(each.connection, method, None):
                with suppress(each.Database.Error):
                    cancel()

    def release(self) -> None:
        """Closes the thread's own connections, or keeps them as the end of a request would."""
        for each in self._own:
            each.inc_thread_sharing()
            try:
                _keep_or_close(each)
            finally:
                each.dec_thread_sharing()


def sees_uncommitted_rows() -> bool:
    """Whether this thread has a transaction that `committed_only` would stay out of."""
    return any(_is_lent(each, False) and not _is_lent(each, True) for each in _callers())


def _callers() -> list[Any]:
    return list(connections.all(initialized_only=not under_test()))


def _is_lent(connection: Any, committed_only: bool) -> bool:
    if under_test():
        return True  # A test counts queries, and forbids them, on its own connections.
    if connection.connection is None:
        return False
    is_sqlite = connection.vendor == "sqlite"
    if is_sqlite and connection.is_in_memory_db():
        return True
    if _in_transaction(connection):
        return not committed_only
    # SQLite has no users. A pool passes its sessions around anyway, and may have no other to give.
    return is_sqlite or bool(connection.settings_dict["OPTIONS"].get("pool"))


def _in_transaction(connection: Any) -> bool:
    return bool(connection.in_atomic_block or not connection.autocommit)


def _take(alias: str) -> Any:
    return _idle.pop((os.getpid(), alias), None) or connections.create_connection(alias)


def _keep_or_close(connection: Any) -> None:
    connection.queries_log.clear()
    connection.close_if_unusable_or_obsolete()
    if connection.connection is None:
        return
    key = os.getpid(), connection.alias
    if _in_transaction(connection) or _idle.setdefault(key, connection) is not connection:
        connection.close()


def _restore_tenant_later(connection: Any, stack: ExitStack) -> None:
    """Lent or not, since this also drops the content types that django-tenants left cached."""
    if hasattr(connection, "set_tenant"):
        public = getattr(connection, "include_public_schema", True)
        stack.callback(connection.set_tenant, connection.tenant, public)
