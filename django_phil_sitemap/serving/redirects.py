"""Where a name that is not a file's should lead."""

from ..protocol.names import file_name, is_file, is_section, section_of_file
from ..providers.registry import contrib_entries, discover
from ..providers.sections import as_section
from .files import SiteFiles


def successor(source: SiteFiles, name: str) -> str | None:
    """news leads to its lowest part once it is split, and news_0 back when it is whole."""
    section = section_of_file(name)
    if is_file(name):
        first = next(iter(source.files(section)), None)
        if first and (name == section or (first == section and name == file_name(section, 0))):
            return first
    return None if is_section(name) else contrib_page(source, name, "1")


def contrib_page(source: SiteFiles, key: str, page: str) -> str | None:
    """The file for an address of django.contrib.sitemaps, sitemap-<key>.xml?p=<page>."""
    if not is_section(key):
        discover()
        if key not in (str(each) for each, _ in contrib_entries()):
            return None
    if not (page.isascii() and page.isdigit() and len(page) < 10 and int(page)):
        return None
    return next(iter(list(source.files(as_section(key)))[int(page) - 1 :]), None)
