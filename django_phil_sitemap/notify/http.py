"""One request to a search engine, with a timeout and bounded retries."""

import re
import time
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from http.client import HTTPException
from threading import Thread
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

from ..protocol.values import aware

TIMEOUT = 15
ATTEMPTS = 3
LONGEST_WAIT = 60


class NotDelivered(Exception):
    """The message gives the status or the network error, and never what the server said."""


class _RedirectsOnlyGet(HTTPRedirectHandler):
    # urllib would turn a POST into a GET, whose 200 would pass for delivery.
    def redirect_request(self, req: Request, *args: object) -> Request | None:
        return None if req.data else super().redirect_request(req, *args)  # type: ignore[arg-type]


def send(url: str, json: bytes | None = None) -> int:
    """Returns the status, which is 2xx, or raises NotDelivered."""
    headers = {"User-Agent": "django-phil-sitemap"}
    if json:
        headers["Content-Type"] = "application/json; charset=utf-8"
    for attempt in range(1, ATTEMPTS + 1):
        wait: float | None = attempt
        try:
            return _exchange(Request(url, json, headers))
        except HTTPError as error:
            reason, wait = f"HTTP {error.code}", _wait_after(error, attempt)
        except OSError as error:
            reason = str(error)
        except (HTTPException, ValueError) as error:
            reason = type(error).__name__
        if wait is None or wait > LONGEST_WAIT or attempt == ATTEMPTS:
            break
        time.sleep(wait)
    raise NotDelivered(reason)


def _exchange(request: Request) -> int:
    """On a thread, since urllib's timeout starts again with each byte and each redirect."""
    outcomes: list[int | Exception] = []

    def run() -> None:
        try:
            with build_opener(_RedirectsOnlyGet).open(request, timeout=TIMEOUT) as response:
                outcomes.append(response.status)
        except Exception as error:
            if isinstance(error, HTTPError):
                error.close()
            outcomes.append(error)

    thread = Thread(target=run, daemon=True)
    thread.start()
    thread.join(TIMEOUT)
    outcome = outcomes[0] if outcomes else TimeoutError("timed out")
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _wait_after(error: HTTPError, default: float) -> float | None:
    """Seconds until the next attempt, or None if there should be none."""
    asked = _retry_after(error.headers.get("Retry-After", ""))
    if error.code >= HTTPStatus.INTERNAL_SERVER_ERROR:
        return default if asked is None else asked
    return asked if error.code == HTTPStatus.TOO_MANY_REQUESTS else None


def _retry_after(value: str) -> float | None:
    if re.fullmatch("[0-9]+", value.strip()):
        return float(value)
    try:
        return max((aware(parsedate_to_datetime(value)) - datetime.now(UTC)).total_seconds(), 0)
    except Exception:  # The parser also raises OverflowError and IndexError.
        return None
