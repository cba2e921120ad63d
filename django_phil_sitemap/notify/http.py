"""One request to a search engine, with a timeout and bounded retries."""

import time
from datetime import datetime
from email.utils import parsedate_to_datetime
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

from ..protocol.times import UTC, aware

TIMEOUT = 15
ATTEMPTS = 3
LONGEST_WAIT = 60


class NotDelivered(Exception):
    """The message gives the status or the network error, and never what the server said."""


class _RedirectsOnlyGet(HTTPRedirectHandler):
    # urllib would turn a POST into a GET, whose 200 would pass for delivery.
    def redirect_request(self, req: Request, *args: object) -> Request | None:
        return None if req.data else super().redirect_request(req, *args)  # type: ignore[arg-type]


def send(url: str, json: bytes | None = None) -> None:
    headers = {"User-Agent": "django-phil-sitemap"}
    if json:
        headers["Content-Type"] = "application/json; charset=utf-8"
    for attempt in range(1, ATTEMPTS + 1):
        wait: float = attempt
        try:
            build_opener(_RedirectsOnlyGet).open(
                Request(url, json, headers), timeout=TIMEOUT
            ).close()
            return
        except HTTPError as error:
            error.close()
            reason = f"HTTP {error.code}"
            wait = _retry_after(error.headers.get("Retry-After", ""), wait)
            if (error.code != 429 and error.code < 500) or wait > LONGEST_WAIT:
                break
        except OSError as error:
            reason = str(error)
        except (HTTPException, ValueError) as error:
            reason = type(error).__name__
        if attempt < ATTEMPTS:
            time.sleep(wait)
    raise NotDelivered(reason)


def _retry_after(value: str, default: float) -> float:
    try:
        if value.strip().isdigit():
            return int(value)
        return max((aware(parsedate_to_datetime(value)) - datetime.now(UTC)).total_seconds(), 0)
    except ValueError:
        return default
