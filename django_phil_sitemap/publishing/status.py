"""What is published for a site, and whether it is sound."""

from dataclasses import dataclass
from datetime import datetime

from .blobs import read_packed
from .errors import Damaged
from .published import read_published
from .report import SectionReport
from .store import Store


@dataclass
class Status:
    location: str
    # When each built section was published, and what it holds. None if the site is not built.
    sections: list[tuple[SectionReport, datetime]] | None
    live: list[str]
    faults: list[str]


def read_status(store: Store) -> Status:
    published = read_published(store)
    faults = list(published.faults)
    for file in published.files.values():
        try:
            read_packed(store, file.blob)
        except Damaged as error:
            faults.append(str(error))
    sections = [
        (
            SectionReport(
                name,
                pages=sum(file.count for file in files),
                files=len(files),
                size=sum(file.size for file in files),
            ),
            published.sources[name].finished,
        )
        for name, files in sorted(published.sections.items())
    ]
    built = sections if published.exists else None
    return Status(store.describe(), built, sorted(published.live), faults)
