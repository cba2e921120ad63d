"""What a build is asked to do, and the one error with which it fails."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from django.core.exceptions import ImproperlyConfigured
from django.db import Error as DatabaseError

from ..conf import NAMES, conf
from ..protocol.errors import InvalidSitemap
from ..protocol.names import check_section
from ..rendering.renderer import ProviderError
from ..report import BuildError
from ..sites.resolver import base_urls
from ..storage.store import StorageFault


@dataclass(frozen=True)
class BuildOptions:
    sections: list[str] = field(default_factory=list)
    repack: bool = False
    strict: bool = False
    force: bool = False
    dry_run: bool = False
    export: str | None = None
    notify: bool = True


def make_options(
    sections: Iterable[str] = (), export: str | os.PathLike[str] | None = None, **flags: bool
) -> BuildOptions:
    for name in NAMES:
        getattr(conf, name)  # A wrong setting stops the build now, and not after an hour.
    names = [sections] if isinstance(sections, str) else sections or ()
    wanted = [check_section(name.strip().lower()) for name in names]
    return BuildOptions(wanted, export=None if export is None else _folder(export), **flags)


def chosen_sites(base_url: str | None) -> list[str]:
    return base_urls() if base_url is None else [base_url]


def process_count(parallel: int | str) -> int:
    text = str(parallel).strip().lower()
    if text == "auto":
        return os.process_cpu_count() or 1
    if not (text.isascii() and text.isdigit() and int(text)):
        raise BuildError(f'--parallel takes a number of processes or "auto", not {parallel!r}.')
    return int(text)


@contextmanager
def one_error() -> Iterator[None]:
    """Turns whatever stops a build into a BuildError."""
    try:
        yield
    except (ProviderError, StorageFault, ImproperlyConfigured, InvalidSitemap) as error:
        raise BuildError(str(error)) from error
    except (DatabaseError, OSError) as error:
        raise BuildError(f"{type(error).__name__}: {error}") from error


def _folder(export: str | os.PathLike[str]) -> str:
    if not os.fspath(export).strip():
        raise BuildError('--export needs a folder, and was given "". Is a variable unset?')
    # A shell leaves the ~ of --export=~/out as it is.
    return os.path.abspath(os.path.expanduser(export))
