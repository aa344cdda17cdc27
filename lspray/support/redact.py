"""Keep passwords and tokens out of logs, errors, tags and reports."""

import os
import re
from typing import Any
from urllib.parse import unquote

_USER_INFO = re.compile(r"(?<=://)([^\s/:@]*):(\S+)@(?=[^\s@]*(\s|$))")
_LONE_TOKEN = re.compile(r"(https?://)([^\s/:@]+)@")
_SECRET_NAME = r"(?:password|passwd|secret|token|signature|credentials?|(?:api|access|secret|account)_?key)"
_SECRET_KEY = re.compile(f"{_SECRET_NAME}$", re.IGNORECASE)
_QUERY = re.compile(rf"([?&][\w.-]*(?:{_SECRET_NAME}[\w-]*|sig)=)([^\s&'\"]+)", re.IGNORECASE)
_SHORTEST = 6  # hiding a shorter secret wherever it occurs would mangle ordinary words
_known: set[str] = set()


def remember(*urls: str | None) -> None:
    """Hide the secrets in these URLs from now on, even where they turn up outside a URL."""
    for url in filter(None, urls):
        for match in (*_USER_INFO.finditer(url), *_LONE_TOKEN.finditer(url), *_QUERY.finditer(url)):
            _known.update((match[2], unquote(match[2])))


def redact(text: object) -> str:
    shown = _QUERY.sub(r"\1***", _LONE_TOKEN.sub(r"\1***@", _USER_INFO.sub(r"\1:***@", str(text))))
    held = (value for name, value in os.environ.items() if _SECRET_KEY.search(name))
    for secret in sorted({*_known, *held}, key=len, reverse=True):
        if len(secret) >= _SHORTEST:
            shown = shown.replace(secret, "***")
    return shown


def redact_values(value: Any) -> Any:
    """Plain data without its URLs' secrets, and without the text under keys that are named like secrets."""
    if isinstance(value, dict):
        secret = {key for key, item in value.items() if isinstance(item, str) and _SECRET_KEY.search(str(key))}
        return {key: "***" if key in secret else redact_values(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [redact_values(item) for item in value]
    return redact(value) if isinstance(value, str) and "://" in value else value
