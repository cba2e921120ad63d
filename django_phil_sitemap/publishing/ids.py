"""Build ids. They sort by start time, which is what orders manifests."""

import secrets
from datetime import datetime, timedelta

from ..protocol.times import UTC

ID = r"[0-9]{8}t[0-9]{12}-[0-9a-f]{6}"
_FORMAT = "%Y%m%dt%H%M%S%f"


def new_id(now: datetime, after: str | None = None) -> str:
    # A machine whose clock is behind must still get its build seen.
    if after:
        now = max(now, started(after) + timedelta(microseconds=1))
    return f"{id_prefix(now)}-{secrets.token_hex(3)}"


def id_prefix(moment: datetime) -> str:
    return moment.strftime(_FORMAT)


def started(build_id: str) -> datetime:
    return datetime.strptime(build_id.partition("-")[0], _FORMAT).replace(tzinfo=UTC)
