"""Reading a site's files and providers directly, as opposed to fetching them."""

from contextlib import suppress

from ..rendering.renderer import ProviderError
from ..serving.files import SiteFiles
from ..storage.store import Damaged, StorageFault

READ_ERRORS = (ProviderError, StorageFault)


def xml_of(files: SiteFiles, name: str) -> bytes:
    """It is empty if there is no such file. Call it inside as_site()."""
    with suppress(Damaged):
        document = files.file(name)
        return document.plain() if document else b""
    if files.catch_up():  # A build has just replaced the file.
        return xml_of(files, name)
    raise Damaged(f"{files.site.file_url(name)} is damaged. Run build_sitemaps to repair it.")
