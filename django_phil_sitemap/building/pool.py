"""Runs a build's jobs in a pool of processes, under fork or spawn."""

import multiprocessing
import os
import pickle
import threading
import warnings
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from functools import cache
from multiprocessing.connection import wait
from typing import Any

import django
from django.conf import ENVIRONMENT_VARIABLE, settings
from django.core.cache import caches
from django.core.files.storage import InMemoryStorage, storages
from django.db import connections

from ..conf import has_async_middleware
from ..providers import registry
from ..sources.base import Job
from ..storage.report import BuildError
from ..storage.store import storage_options
from .build import Build
from .plan import Result, Ticket

# In a worker: the build, and its storage.
_task: tuple[Ticket, Any]


def obstacle(build: Build) -> str | None:
    """Why other processes cannot do this build, if they cannot."""
    each: Any
    for each in connections.all(initialized_only=True):
        if each.connection is None:
            continue
        if each.in_atomic_block or not each.get_autocommit():
            return "workers could not see the open transaction"
        if each.vendor == "sqlite" and each.is_in_memory_db():
            return "workers could not see an in-memory SQLite database"
    if isinstance(build.store.storage, InMemoryStorage):
        return "workers could not write to an in-memory storage"
    if multiprocessing.current_process().daemon:
        return "a daemon process cannot start workers"
    return None


@contextmanager
def mapped(build: Build, jobs: Sequence[Job], size: int) -> Iterator[Iterator[Result]]:
    """The results of the jobs, in order. The workers start at once, from this thread."""
    context: Any = multiprocessing.get_context("spawn" if has_async_middleware() else None)
    _close_connections()
    project = None
    if context.get_start_method() != "fork":
        # A new interpreter knows nothing of what the caller has overridden or registered.
        project = _pickled(_project_settings()), _pickled(registry.classes)
    task = build.ticket, storage_options()
    try:
        pool = ProcessPoolExecutor(min(size, len(jobs)), context, _start, (task, project))
        try:
            # Small jobs go in groups, since each message costs a pass through the middleware.
            step = len(jobs) // (size * 50) + 1
            groups = [pool.submit(_run, jobs[at : at + step]) for at in range(0, len(jobs), step)]
            yield (result for group in groups for result in group.result())
        finally:
            pool.shutdown(cancel_futures=True)
    except BaseException as error:
        build.abandon()  # Again, for what the workers wrote before they stopped.
        if isinstance(error, BrokenProcessPool):
            raise BuildError("A worker process died. Did it run out of memory?") from error
        raise


def _close_connections() -> None:
    """A forked worker would share these sockets with its parent."""
    each: Any
    for each in connections.all(initialized_only=True):
        each.close()
        if getattr(each, "pool", None):
            each.close_pool()
    caches.close_all()


def _project_settings() -> list[tuple[str, object]]:
    names = [name for name in dir(settings) if name.isupper() and settings.is_overridden(name)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # A deprecated setting is only being passed on.
        return [(name, getattr(settings, name)) for name in names]


def _pickled(values: Iterable[object]) -> list[bytes]:
    pickles = []
    for value in values:
        with suppress(pickle.PicklingError, TypeError, AttributeError):
            pickles.append(pickle.dumps(value))
    return pickles


def _start(task: Any, project: tuple[list[bytes], list[bytes]] | None) -> None:
    global _task
    _task = task
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    if project:
        if not settings.configured and not os.environ.get(ENVIRONMENT_VARIABLE):
            settings.configure()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for name, value in map(pickle.loads, project[0]):
                setattr(settings, name, value)
        django.setup()
        for provider in map(pickle.loads, project[1]):
            registry.register(provider)


def _exit_with_parent() -> None:
    parent: Any = multiprocessing.parent_process()
    wait([parent.sentinel])
    os._exit(1)


@cache
def _build() -> Build:
    ticket, options = _task
    # A storage with connections of its own.
    return Build(ticket, storage=storages.create_storage(options) if options else None)


def _run(jobs: Sequence[Job]) -> list[Result]:
    return _build().step(lambda: list(map(_build().run, jobs)))
