"""What a build tells its caller."""

from dataclasses import dataclass, field

from django.dispatch import Signal

# Sent with `report` after a build has published.
sitemaps_built = Signal()


_NAMES_SHOWN = 20


@dataclass
class SectionReport:
    name: str
    pages: int = 0
    skipped: int = 0
    dropped: int = 0  # Bad optional values that were left out of their pages.
    files: int = 0
    changed: int = 0  # Files that are new or different.
    removed: int = 0  # Files that left the index.
    size: int = 0  # Bytes of XML.
    seconds: float = 0.0


@dataclass
class SiteReport:
    base_url: str
    index_url: str = ""
    location: str = ""
    exported_to: str = ""
    published: bool = False
    left_live: bool = False  # One of several sites, with no build and nothing to start one with.
    sections: list[SectionReport] = field(default_factory=list)
    skipped_rows: list[str] = field(default_factory=list)
    dropped_values: list[str] = field(default_factory=list)
    # How each provider was read, and what kept it from a faster way.
    methods: dict[str, str] = field(default_factory=dict)
    # How many queries each provider made, and the lines of code whose queries grow with the rows.
    queries: dict[str, int] = field(default_factory=dict)
    repeated_queries: dict[str, dict[str, int]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    error: str | None = None

    @property
    def changed(self) -> bool:
        return any(section.changed or section.removed for section in self.sections)


@dataclass
class Report:
    sites: list[SiteReport]

    @property
    def sections(self) -> list[SectionReport]:
        return [section for site in self.sites for section in site.sections]

    @property
    def pages(self) -> int:
        return sum(section.pages for section in self.sections)

    @property
    def skipped(self) -> int:
        return sum(section.skipped for section in self.sections)

    @property
    def dropped(self) -> int:
        return sum(section.dropped for section in self.sections)

    @property
    def files(self) -> int:
        return sum(section.files for section in self.sections)

    @property
    def changed(self) -> int:
        """Files that are new, different or gone."""
        return sum(section.changed + section.removed for section in self.sections)


class BuildError(Exception):
    """A build did not finish. `report` says what became of each site."""

    report: Report | None = None


def some_of(names: list[str]) -> str:
    """A list for a message, which says so if it is cut short."""
    shown, more = ", ".join(names[:_NAMES_SHOWN]), len(names) - _NAMES_SHOWN
    return f"{shown}, and {more:,} more" if more > 0 else shown
