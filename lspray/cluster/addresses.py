"""Find out within seconds that an address is wrong; Ray's own clients retry for minutes."""

import os
import socket
from urllib.parse import urlsplit

from lspray.errors import InputError, RunError
from lspray.support.redact import redact

TOKEN_ADVICE = (
    "set RAY_AUTH_MODE=token, and RAY_AUTH_TOKEN to the token that the cluster was started with "
    "(or RAY_AUTH_TOKEN_PATH to a file that holds it)"
)
HEAD_ADVICE = "give the head's HOST:PORT, usually port 6379, or 'auto' on a node of the cluster"
_HEAD_PORT = 6379
_CONNECT_SECONDS, _GRPC_SECONDS = 4, 10


def check_reachable(address: str, default_port: int, advice: str) -> tuple[str, int]:
    """Return the host and port of an address at which something accepts connections."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port or {"http": 80, "https": 443}.get(parts.scheme, default_port)
    except ValueError:
        host = None
    if not host:
        raise InputError(f"'{redact(address)}' is not an address; {advice}")
    try:
        socket.create_connection((host, port), timeout=_CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise RunError(f"nothing answers at {redact(address)} ({error}); {advice}") from None
    return host, port


def check_head(address: str) -> None:
    """Refuse an address at which nothing speaks gRPC, as a Ray head does."""
    import grpc

    host, port = check_reachable(address, _HEAD_PORT, HEAD_ADVICE)
    if os.environ.get("RAY_USE_TLS", "0").lower() in ("1", "true"):
        return  # such a head answers only Ray's own client, which has the certificates
    target = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    with grpc.insecure_channel(target, options=[("grpc.enable_http_proxy", 0)]) as channel:
        try:
            grpc.channel_ready_future(channel).result(timeout=_GRPC_SECONDS)
        except grpc.FutureTimeoutError:
            raise RunError(f"what answers at {redact(address)} is not a Ray head; {HEAD_ADVICE}") from None
