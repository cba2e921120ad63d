"""Reads a provider's pages from today's data, without making files of them."""

import sys

from ..providers.log import RowLog
from ..rendering.renderer import ProviderError, Renderer
from ..sources.base import Job, Sink
from ..storage.store import StorageFault

READ_ERRORS = (ProviderError, StorageFault)


def read(renderer: Renderer, job: Job, sink: Sink) -> RowLog:
    """It goes on past any number of bad rows, and logs none of them."""
    return renderer.read(job, sink, sys.maxsize)
