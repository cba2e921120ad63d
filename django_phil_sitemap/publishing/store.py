"""One site's folder in the storage. Every storage call goes through here."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage, Storage, storages

from ..conf import conf, under_test
from ..sites.site import Site
from .errors import Damaged, StorageFault

PRIVATE_FOLDER = ".sitemaps"


def storage_options() -> dict[str, Any] | None:
    """The storage as an entry of STORAGES, or None if the project has no place for one."""
    if conf.storage:
        return dict(settings.STORAGES[conf.storage])
    if under_test():
        location = Path(_throwaway().name)
    elif getattr(settings, "BASE_DIR", None):
        location = Path(settings.BASE_DIR, PRIVATE_FOLDER)
    else:
        return None
    backend = "django.core.files.storage.FileSystemStorage"
    return {"BACKEND": backend, "OPTIONS": {"location": location}}


@cache
def _throwaway() -> "TemporaryDirectory[str]":
    import atexit

    folder = TemporaryDirectory(prefix="phil-sitemap-")
    atexit.register(folder.cleanup)
    return folder


def default_storage() -> Storage:
    if conf.storage:
        return storages[conf.storage]
    if options := storage_options():
        return storages.create_storage(options)
    raise ImproperlyConfigured(
        'There is nowhere to store sitemaps. Define STORAGES["sitemaps"], or BASE_DIR.'
    )


class Store:
    def __init__(self, site: Site, storage: Storage | None = None) -> None:
        self.site = site
        self.storage = default_storage() if storage is None else storage
        readable = re.sub("[^a-z0-9.-]+", "_", site.base_url.partition("://")[2].lower())
        self.folder = f"{readable[:60]}-{hashlib.sha256(site.base_url.encode()).hexdigest()[:8]}"

    def describe(self) -> str:
        if isinstance(self.storage, FileSystemStorage):
            return self.storage.path(self.folder)
        return f"{self.folder}/ in the storage {conf.storage!r}"

    def list(self, subfolder: str) -> list[str]:
        try:
            with self._calling("list", subfolder) as path:
                return sorted(self.storage.listdir(path)[1])
        except Damaged:
            return []

    def read(self, name: str) -> bytes:
        with self._calling("read", name) as path, self.storage.open(path) as file:
            # From the start, in one call: InMemoryStorage gives every reader the same handle.
            shared = getattr(file.file, "getvalue", None)
            return bytes(shared() if shared else file.read())

    def write(self, name: str, data: bytes) -> None:
        with self._calling("write", name) as path:
            saved = self.storage.save(path, ContentFile(data))
            if saved != path:
                self.storage.delete(saved)
                raise FileExistsError(f"the storage renamed it to {saved}")
            if isinstance(self.storage, FileSystemStorage):
                _flush(self.storage.path(path))

    def delete(self, name: str) -> None:
        with self._calling("delete", name) as path:
            self.storage.delete(path)

    @contextmanager
    def _calling(self, verb: str, name: str) -> Iterator[str]:
        # Each storage has exceptions of its own.
        path = f"{self.folder}/{name}"
        try:
            yield path
        except FileNotFoundError as error:
            raise Damaged(f"Could not {verb} {path}: it is missing.") from error
        except Exception as error:
            raise StorageFault(
                f"Could not {verb} {path}. {type(error).__name__}: {error}"
            ) from error


def _flush(path: str) -> None:
    """A power cut must not keep a manifest and lose a file that it names."""
    with open(path, "ab") as file:
        os.fsync(file.fileno())
