"""How each kind of provider is read: its problems, sections, jobs and rows."""

from ..providers.models import ModelProvider
from ..providers.pages import PageMaker
from ..providers.registry import ContribEntry, Registration
from .base import Source
from .contrib import contrib_source
from .model import ModelSource
from .plain import PlainSource


def source_for(registration: Registration, pages: PageMaker) -> Source:
    """The one place that asks what kind a provider is. It reads no row."""
    if isinstance(registration, ContribEntry):
        return contrib_source(registration, pages)
    provider = registration()
    provider.phil_sitemap_pages = pages
    if isinstance(provider, ModelProvider):
        return ModelSource(provider, pages)
    return PlainSource(provider, pages)
