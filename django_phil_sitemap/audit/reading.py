"""Reads a provider's pages from today's data, without making files of them."""

import sys

from ..protocol.splitter import Nowhere
from ..providers.log import RowLog
from ..rendering.renderer import ProviderError, Renderer
from ..sources.base import Job, Sink
from ..storage.store import StorageFault

READ_ERRORS = (ProviderError, StorageFault)


def read(renderer: Renderer, job: Job, sink: Sink) -> RowLog:
    """It goes on past any number of bad rows, and logs none of them."""
    return renderer.run(job, Nowhere, lambda *_: None, sys.maxsize, watch=sink)
