from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .report import Report


class BuildError(Exception):
    """A build did not finish. `report` says what became of each site."""

    report: "Report | None" = None


class StorageFault(Exception):
    """The storage failed, or what it holds is damaged."""


class Damaged(StorageFault):
    """A stored file or manifest is missing, or is not what was written."""
