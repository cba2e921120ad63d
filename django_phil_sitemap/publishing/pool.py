"""Runs a build's jobs in a pool of processes, under fork or spawn."""

import multiprocessing
import os
import pickle
import threading
import warnings
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from functools import cache
from multiprocessing.connection import wait
from typing import Any

import django
from django.conf import ENVIRONMENT_VARIABLE, settings
from django.core.cache import caches
from django.core.files.storage import FileSystemStorage, InMemoryStorage, storages
from django.db import connections

from ..providers import registry
from ..readers.jobs import Job
from ..rendering.renderer import Renderer
from ..sites.resolver import site_at
from .errors import BuildError
from .plan import Build
from .published import read_published
from .store import Store, storage_options
from .worker import Result, Worker

# In a worker: the build, its storage, and the folder that a dry run writes to.
_task: tuple[Build, Any, str | None]


def obstacle(store: Store) -> str | None:
    """Why other processes cannot do this build, if they cannot."""
    each: Any
    for each in connections.all(initialized_only=True):
        if each.connection is None:
            continue
        if each.in_atomic_block or not each.get_autocommit():
            return "workers could not see the open transaction"
        if each.vendor == "sqlite" and each.is_in_memory_db():
            return "workers could not see an in-memory SQLite database"
    if isinstance(store.storage, InMemoryStorage):
        return "workers could not write to an in-memory storage"
    if multiprocessing.current_process().daemon:
        return "a daemon process cannot start workers"
    return None


def run_in_pool(worker: Worker, jobs: Sequence[Job], size: int) -> Generator[Result, None, None]:
    context = multiprocessing.get_context()
    _close_connections()
    scratch = None if worker.output is worker.store else worker.output.storage.path("")
    project = None
    if context.get_start_method() != "fork":
        # A new interpreter knows nothing of what the caller has overridden or registered.
        project = _pickled(_project_settings()), _pickled(registry.classes)
    task = worker.build, storage_options(), scratch
    pool = ProcessPoolExecutor(min(size, len(jobs)), context, _start, (task, project))
    try:
        yield from pool.map(_run, jobs)
    except BrokenProcessPool as error:
        raise BuildError("A worker process died. Did it run out of memory?") from error
    finally:
        pool.shutdown(cancel_futures=True)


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
def _worker() -> Worker:
    build, options, scratch = _task
    site = site_at(build.base_url)
    store = Store(site, storages.create_storage(options))  # With connections of its own.
    output = Store(site, FileSystemStorage(scratch)) if scratch else None
    return Worker(build, Renderer(site, build.moment), store, read_published(store), output)


def _run(job: Job) -> Result:
    return _worker().run(job)
