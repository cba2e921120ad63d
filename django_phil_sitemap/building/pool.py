"""Runs a build's tasks in a pool of processes, however Python starts those."""

import multiprocessing
import os
import pickle
import signal
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from itertools import batched
from multiprocessing.connection import wait
from typing import Any

import django
from django.conf import ENVIRONMENT_VARIABLE, settings
from django.core.cache import caches
from django.core.files.storage import InMemoryStorage, storages
from django.db import connections

from ..conf import conf, has_async_middleware
from ..providers import registry
from ..report import BuildError
from ..sites.urlconfs import import_sitemaps
from ..storage.store import storage_options
from .build import Build
from .results import Result, Task

# Small tasks go in groups, since each message costs a pass through the middleware.
_GROUPS_A_WORKER = 50
_OTHER_PROVIDERS = "Built in this process, since workers do not find the same providers."
# In a worker, this is the build.
_build: Build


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
def mapped(build: Build, tasks: Sequence[Task], size: int) -> Iterator[Iterator[Result]]:
    """The results of the tasks, in order. The workers start at once, from this thread."""
    context: Any = multiprocessing.get_context("spawn" if has_async_middleware() else None)
    names = build.renderer.names
    _close_connections()
    project = None
    if context.get_start_method() != "fork":
        # A new interpreter knows nothing of what the caller has overridden or registered.
        project = _pickled(_project_settings()), _pickled(registry.classes)
    # A storage in the settings may have options that cannot be pickled, so workers look it up.
    folder = None if conf.storage else storage_options()
    stopped, stop = context.Pipe(duplex=False)
    arguments = project, pickle.dumps(build.state), folder, stopped
    with (
        stopped,
        stop,
        ProcessPoolExecutor(min(size, len(tasks)), context, _start, arguments) as pool,
    ):
        try:
            step = len(tasks) // (size * _GROUPS_A_WORKER) + 1
            groups = {
                pool.submit(_run, names, group): group
                for group in batched(tasks, step, strict=False)
            }
            yield _results(build, groups)
        except BaseException as error:
            stop.send(None)  # A worker may be in a query that takes minutes.
            if isinstance(error, BrokenProcessPool):
                raise BuildError("A worker process died. Did it run out of memory?") from error
            raise


def _results(
    build: Build, groups: Mapping[Future[list[Result]], Sequence[Task]]
) -> Iterator[Result]:
    """This process runs any group that a worker gave back undone."""
    for future, tasks in groups.items():
        if results := future.result():
            yield from results
            continue
        if _OTHER_PROVIDERS not in build.report.notes:
            build.report.notes.append(_OTHER_PROVIDERS)
        yield from map(build.run, tasks)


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


def _start(
    project: tuple[list[bytes], list[bytes]] | None, state: bytes, folder: Any, stopped: Any
) -> None:
    global _build
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent stops its workers.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, args=[stopped], daemon=True).start()
    if project:
        _set_up(*project)
    options = folder or storage_options()
    # The storage is a new one, with connections of its own.
    _build = Build(pickle.loads(state), storages.create_storage(options) if options else None)


def _set_up(overridden: list[bytes], providers: list[bytes]) -> None:
    if not settings.configured and not os.environ.get(ENVIRONMENT_VARIABLE):
        settings.configure()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name, value in map(pickle.loads, overridden):
            setattr(settings, name, value)
    django.setup()
    import_sitemaps()
    for provider in map(pickle.loads, providers):
        if provider not in registry.classes:  # To register it again would give it to every host.
            registry.register(provider)


def _exit_with_parent(stopped: Any) -> None:
    parent: Any = multiprocessing.parent_process()
    wait([parent.sentinel, stopped])
    os._exit(1)


def _run(providers: list[str], tasks: Sequence[Task]) -> list[Result]:
    """It gives nothing if this process has other providers, which could name files differently."""

    def run() -> list[Result]:
        return list(map(_build.run, tasks)) if _build.renderer.names == providers else []

    return _build.step(run)
