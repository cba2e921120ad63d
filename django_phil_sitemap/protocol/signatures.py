"""Addresses that carry a credential which expires, as those of storages and image services do."""

import re
import time
from base64 import urlsafe_b64decode
from datetime import datetime
from urllib.parse import unquote

from .errors import invalid
from .values import aware

# An address that is good for this many seconds, which is ten years, is meant to be published.
_LASTING = 10 * 365 * 24 * 3600
_SIGNATURE = re.compile(r"[?&](?:[\w-]*(?:signature|token)_*|sig|hmac|hdnts)=", re.I).search
_EXPIRY = re.compile(r"[?&=~](?:[\w-]*expires|expiry|exp|s[ei]|policy)=", re.I).search
# These names have other uses, so they count only beside a moment.
_SHORT_SIGNATURE = re.compile(r"[?&](?:s|md5|hash|verify|temp_url_expires|ik-t)=", re.I).search
_NAME_OF_A_MOMENT = r"[?&=~](?:[\w-]*expires(?:_at)?|expiry|exp|s?e|ik-t)="
_SECONDS = re.compile(rf"{_NAME_OF_A_MOMENT}([0-9]{{10,13}})\b", re.I).search
_YEAR = re.compile(rf"{_NAME_OF_A_MOMENT}([0-9]{{4}})-", re.I).search
_MILLISECOND_DIGITS = 13
_JWT_START = "eyJ"
_JWT = re.compile(rf"{_JWT_START}[\w-]+\.({_JWT_START}[\w-]+)\.[\w-]+", re.ASCII)
_JWT_EXPIRY = re.compile(rb'"exp"\s*:\s*"?([0-9]{1,13})').search
_SIGNED = (
    "it is signed and expires, so it would publish a credential and then stop working. Give a "
    "public address: in django-storages, set querystring_auth to False on S3 and Google Cloud, "
    "and no expiration_secs on Azure"
)


def may_be_signed(text: str) -> bool:
    """A quick test, which also serves for many addresses joined together."""
    return "?" in text or _JWT_START in text


def is_signed(address: str) -> bool:
    if not may_be_signed(address):
        return False
    text = unquote(address)
    if (expiry := _expiry_of_token(text) or _expiry_in_query(text)) is not None:
        return expiry < time.time() + _LASTING
    return bool(_SIGNATURE(text) and _EXPIRY(text))


def check_unsigned(address: str, what: str) -> str:
    if is_signed(address):
        raise invalid(what, without_secrets(address), _SIGNED)
    return address


def without_secrets(address: str) -> str:
    """What a report may show of an address that may be signed."""
    return _JWT.sub("...", address.partition("?")[0])


def _expiry_of_token(text: str) -> int | None:
    for claims in _JWT.findall(text):
        # A token leaves out the padding that makes its length a multiple of four.
        if found := _JWT_EXPIRY(urlsafe_b64decode(claims + "A" * (-len(claims) % 4))):
            return int(found[1])
    return None


def _expiry_in_query(text: str) -> float | None:
    if not (_SIGNATURE(text) or _SHORT_SIGNATURE(text)):
        return None
    if found := _SECONDS(text):
        return int(found[1]) / (1_000 if len(found[1]) == _MILLISECOND_DIGITS else 1)
    if found := _YEAR(text):
        return aware(datetime(max(int(found[1]), 1), 1, 1)).timestamp()
    return None
