"""Find out within seconds that an address is wrong; Ray's own clients retry for minutes."""

import socket
from urllib.parse import urlsplit

from lspray.errors import InputError, RunError
from lspray.redact import redact

TOKEN_ADVICE = (
    "set RAY_AUTH_MODE=token, and RAY_AUTH_TOKEN to the token that the cluster was started with "
    "(or RAY_AUTH_TOKEN_PATH to a file that holds it)"
)


def check_reachable(address: str, default_port: int, advice: str) -> None:
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port or {"http": 80, "https": 443}.get(parts.scheme, default_port)
    except ValueError:
        host = None
    if not host:
        raise InputError(f"'{redact(address)}' is not an address; {advice}")
    try:
        socket.create_connection((host, port), timeout=4).close()
    except (OSError, UnicodeError) as error:
        raise RunError(f"nothing answers at {redact(address)} ({error}); {advice}") from None
