"""How each kind of provider is read: its problems, sections, jobs and rows."""

from ..providers.models import ModelProvider
from ..providers.pages import PageMaker
from ..providers.registry import ContribEntry, Registration
from .base import Reader
from .contrib import contrib_reader
from .model import ModelReader
from .plain import PlainReader


def reader_for(registration: Registration, pages: PageMaker) -> Reader:
    """The one place that asks what kind a provider is. It reads no row."""
    if isinstance(registration, ContribEntry):
        return contrib_reader(registration, pages)
    provider = registration()
    provider.phil_sitemap_pages = pages
    if isinstance(provider, ModelProvider):
        return ModelReader(provider, pages)
    return PlainReader(provider, pages)
