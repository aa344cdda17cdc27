"""Which of MLflow's errors pass by themselves."""

import errno
import re
from collections.abc import Iterator

from lspray.errors import RunError
from lspray.support.redact import redact

# By name: requests, urllib3, botocore and the database drivers each have their own, and need not be installed.
_PASSING_CLASS = re.compile("Connection.*Error|Timeout|ChunkedEncodingError|ProtocolError")
_PASSING_TEXT = re.compile(
    r"TEMPORARILY_UNAVAILABLE|SlowDown|ServiceUnavailable|(too many|error code) (408|429|50[234])\b"
    r"|(?<![\w.:/-])(408|429|50[234]) (Client|Server) Error|database is locked|disk is full"
    r"|[Cc]onnection (refused|timed out|timeout)|closed the connection"
    r"|terminating connection|system is (starting|shutting)"
)


class NotMirroredError(RunError):
    """The sweep is finished and its folder written, but MLflow lacks part of it."""


def is_passing(error: BaseException) -> bool:
    """Whether the same request may well succeed later: the server is away or busy, or the disk is full."""
    for cause in _chain(error):
        if "SSL" in type(cause).__name__:
            return False
        if any(_PASSING_CLASS.search(kind.__name__) for kind in type(cause).__mro__):
            return True
        if _PASSING_TEXT.search(str(cause)) or getattr(cause, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            return True
    return False


def describe(error: BaseException) -> str:
    """One line. Libraries wrap a short cause in long texts, so of those only the start is kept."""
    text, *deeper = (" ".join(redact(f"{type(cause).__name__}: {cause}").split()) for cause in _chain(error))
    text = f"{text[:100]} ... {deeper[-1][:200]}" if len(text) > 200 and deeper else text[:400]
    missing = {cause.name for cause in _chain(error) if isinstance(cause, ImportError)}
    extra = "s3" if missing & {"boto3", "botocore"} else "postgres" if missing & {"psycopg", "psycopg2"} else None
    return text + (f"; install lspray's `{extra}` extra" if extra else "")


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
