"""One site's folder in the storage. Every storage call goes through here."""

import atexit
import errno
import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from weakref import WeakKeyDictionary

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage, Storage, storages

from ..conf import conf, under_test
from ..sites.site import Site

PRIVATE_FOLDER = ".sitemaps"
_SYNCS_AT_ONCE = 16
# Copies of each storage that holds a connection, by process id, while no thread is using them.
_idle: WeakKeyDictionary[Storage, defaultdict[int, list[Storage]]] = WeakKeyDictionary()
# FTPStorage quotes its settings when it cannot connect.
_PASSWORD = re.compile(r"(?<='passwd': ).*(?=, 'port')")


class StorageFault(Exception):
    """The storage failed, or what it holds is damaged."""


class Damaged(StorageFault):
    """A stored file or manifest is missing, or is not what was written."""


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
    # Whoever builds, and under any umask, the web server's user must be able to read it.
    modes = {"file_permissions_mode": 0o644, "directory_permissions_mode": _folder_mode(location)}
    backend = "django.core.files.storage.FileSystemStorage"
    return {"BACKEND": backend, "OPTIONS": {"location": location, **modes}}


def _folder_mode(location: Path) -> int:
    """A group that shares the project's folder shares this one too."""
    return 0o755 | (location.parent.stat().st_mode & 0o2020 if location.parent.exists() else 0)


@cache
def _throwaway() -> TemporaryDirectory[str]:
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
        """The names of its files. Empty only if the storage answered that there are none."""
        with suppress(Damaged):
            return self._call("list", subfolder, _list)
        return []

    def read(self, name: str) -> bytes:
        return self._call("read", name, _read)

    def write(self, name: str, data: bytes, sync: bool = True) -> None:
        path = f"{self.folder}/{name}"
        # SFTP and FTP fail a write when another has just made one of the folders on its path.
        retries = path.count("/") + 1 if _holds_a_connection(self.storage) else 0
        for left in range(retries, -1, -1):
            try:
                with _borrowed(self.storage) as storage:
                    return _write(storage, path, data, sync)
            except Exception as error:
                if not left or self._is_there(path, error) is not False:
                    raise _fault("write", path, error) from error

    def sync(self, names: Iterable[str]) -> None:
        """Flush files that were written without it. Together they share the disk's waits."""
        if isinstance(self.storage, FileSystemStorage):
            paths = [self.storage.path(f"{self.folder}/{name}") for name in names]
            with ThreadPoolExecutor(_SYNCS_AT_ONCE) as threads:
                list(threads.map(_sync, paths))

    def delete(self, name: str) -> None:
        with suppress(Damaged):
            self._call("delete", name, lambda storage, path: storage.delete(path))

    def _call[T](
        self, verb: str, name: str, action: Callable[[Storage, str], T], retry: bool = True
    ) -> T:
        """Raises Damaged if the name is missing, and StorageFault for any other failure."""
        path = f"{self.folder}/{name}"
        try:
            with _borrowed(self.storage) as storage:
                return action(storage, path)
        except Exception as error:
            is_there = self._is_there(path, error)
            if is_there is False:
                raise Damaged(f"Could not {verb} {path}: it is missing.") from error
            if not (is_there and retry):
                raise _fault(verb, path, error) from error
        return self._call(verb, name, action, retry=False)  # A build may have just made it.

    def _is_there(self, path: str, error: Exception) -> bool | None:
        """Whether a path that gave this error, or its nearest folder, exists. None if unknown.

        Each storage has exceptions of its own, so only a listing without the name proves absence.
        """
        parent, _, name = path.rpartition("/")
        if isinstance(error, FileNotFoundError):
            # A missing key file or certificate raises this too.
            return False if Path(str(error.filename or name)).name == name else None
        if not path or _is_outage(error):
            return None
        try:
            with _borrowed(self.storage) as storage:
                folders, files = storage.listdir(parent)
        except Exception as next_error:
            return self._is_there(parent, next_error)
        return any(name in entry.split("/") for entry in (*folders, *files))


def _list(storage: Storage, path: str) -> list[str]:
    # Azure gives whole paths, and includes what lies deeper.
    entries = (entry.rpartition("/") for entry in storage.listdir(path)[1])
    return sorted(name for folder, _, name in entries if not folder or folder.endswith(path))


def _read(storage: Storage, path: str) -> bytes:
    with storage.open(path) as file:
        # InMemoryStorage gives every reader the same handle, with one position.
        shared: Any = file.file if isinstance(file, ContentFile) else None
        return bytes(shared.getvalue() if shared else file.read())


def _write(storage: Storage, path: str, data: bytes, sync: bool) -> None:
    local = Path(storage.path(path)) if isinstance(storage, FileSystemStorage) else None
    new_folders = [each for each in local.parents if not each.exists()] if local else []
    saved = storage.save(path, ContentFile(data))
    if saved != path:
        storage.delete(saved)
        raise FileExistsError(f"the storage renamed it to {saved}")
    if local and sync:
        _sync(local)
    for folder in reversed(new_folders):
        _give_to_parents_owner(folder)


def _sync(path: str | Path) -> None:
    # Only Windows needs to write, and elsewhere the file may be another user's.
    with open(path, "r+b" if os.name == "nt" else "rb") as file:
        os.fsync(file.fileno())


def _give_to_parents_owner(folder: Path) -> None:
    """Or after one build as root, the project's own user could never write there again."""
    if os.name == "posix" and os.geteuid() == 0:
        parent = folder.parent.stat()
        with suppress(OSError):  # Some mounts have no owners.
            os.lchown(folder, parent.st_uid, parent.st_gid)


def _is_outage(error: BaseException | None) -> bool:
    """Whether the system gave a reason. To ask again would be to wait for another timeout."""
    if isinstance(error, OSError) and error.errno not in (None, errno.ENOENT):
        return True
    timed_out = isinstance(error, TimeoutError | ConnectionError)
    return timed_out or (error is not None and _is_outage(error.__context__))


def _fault(verb: str, path: str, error: Exception) -> StorageFault:
    if _PASSWORD.search(str(error)):
        error.args = (_PASSWORD.sub("...", str(error)),)  # In place, since logs show the cause.
    return StorageFault(f"Could not {verb} {path}. {type(error).__name__}: {error}")


def _holds_a_connection(storage: Storage) -> bool:
    return hasattr(storage, "deconstruct") and _hang_up(storage) is not None


def _hang_up(storage: Storage) -> Any:
    return getattr(storage, "disconnect", None) or getattr(storage, "close", None)


@contextmanager
def _borrowed(storage: Any) -> Iterator[Storage]:
    """The storage, or for SFTP and FTP a copy that no other thread or process is using.

    A copy that failed is dropped. FTP's would be left in another directory, where everything
    seems to be missing, and SFTP's would never connect again.
    """
    if not _holds_a_connection(storage):
        yield storage
        return
    idle = _idle.setdefault(storage, defaultdict(list))[os.getpid()]
    try:
        copy = idle.pop()
    except IndexError:
        _, args, kwargs = storage.deconstruct()
        copy = type(storage)(*args, **kwargs)
    try:
        yield copy
    except BaseException as error:
        if isinstance(error, FileNotFoundError) and not error.filename:
            idle.append(copy)  # The server's answer, for a site that has no build.
        else:
            with suppress(Exception):
                _hang_up(copy)()
        raise
    idle.append(copy)
