"""The ids of builds and refreshes. They sort by the time at which those began."""

import secrets
from datetime import UTC, datetime, timedelta

# A refresh's id has an r after its hyphen.
ID = r"[0-9]{8}t[0-9]{12}-[0-9a-fr][0-9a-f]{5}"
_TIME = "%Y%m%dt%H%M%S%f"


def new_id(after: str = "", is_refresh: bool = False) -> str:
    moment = datetime.now(UTC)
    if after:  # A machine whose clock is behind must still get its work seen.
        moment = max(moment, started(after) + timedelta(microseconds=1))
    token = secrets.token_hex(3)
    return f"{moment:{_TIME}}-{'r' + token[1:] if is_refresh else token}"


def started(writer: str) -> datetime:
    return datetime.strptime(writer.partition("-")[0], _TIME).replace(tzinfo=UTC)


def is_older(writer: str, age: timedelta) -> bool:
    return writer < f"{datetime.now(UTC) - age:{_TIME}}"


def is_refresh(writer: str) -> bool:
    return "-r" in writer
