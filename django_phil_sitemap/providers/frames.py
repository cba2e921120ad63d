"""Finds the line of users' code that is behind an exception or a query."""

import os
import sysconfig
from collections.abc import Iterable
from types import FrameType

_THIS_APP = __name__.partition(".")[0]
_INSTALLED = tuple(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib"))


def users_line(frames: Iterable[tuple[FrameType, int]]) -> str:
    """The "file:line" to blame among frames that run from the innermost outwards, or "".

    That is the first of the project's own. If a package's code was called directly, it is the
    line of that code. Frames beyond this app's are those of its caller.
    """
    outermost = ""
    for frame, number in frames:
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package == _THIS_APP:
            break
        if package != "django":
            outermost = f"{frame.f_code.co_filename}:{number}"
            if not outermost.startswith((*_INSTALLED, "<")):
                break
    return outermost
