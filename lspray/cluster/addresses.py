"""Find out within seconds that an address is wrong; Ray's own clients retry for minutes."""

import os
import socket
from contextlib import suppress
from urllib.parse import urlsplit

from lspray.errors import InputError, RunError
from lspray.support.redact import redact

TOKEN_ADVICE = (
    "set RAY_AUTH_MODE=token, and RAY_AUTH_TOKEN to the token that the cluster was started with "
    "(or RAY_AUTH_TOKEN_PATH to a file that holds it)"
)
_SETTINGS_FRAME = b"\0\0\0\4\0\0\0\0\0"
_HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + _SETTINGS_FRAME


def check_reachable(address: str, default_port: int, advice: str) -> None:
    """An address that is not http or https must speak gRPC, as a head does."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port or {"http": 80, "https": 443}.get(parts.scheme, default_port)
    except ValueError:
        host = None
    if not host:
        raise InputError(f"'{redact(address)}' is not an address; {advice}")
    try:
        connection = socket.create_connection((host, port), timeout=4)
    except (OSError, UnicodeError) as error:
        raise RunError(f"nothing answers at {redact(address)} ({error}); {advice}") from None
    with connection:
        plain_grpc = parts.scheme not in ("http", "https") and os.environ.get("RAY_USE_TLS", "0").lower() in (
            "0",
            "false",
        )
        if plain_grpc and not _speaks_http2(connection):
            raise RunError(f"what answers at {redact(address)} is not a Ray head; {advice}")


def _speaks_http2(connection: socket.socket) -> bool:
    connection.settimeout(10)
    with suppress(OSError), connection.makefile("rb") as answer:
        connection.sendall(_HTTP2_GREETING)
        return answer.read(4)[3:] == _SETTINGS_FRAME[3:4]
    return False
