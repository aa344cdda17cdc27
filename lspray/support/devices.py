"""What a fit may know of the GPUs that were reserved for it."""

import os

RESERVED = "LSPRAY_RESERVED_GPUS"


def reserved_gpus() -> int:
    """How many GPUs this fit has all or a share of; they are CUDA's devices from 0 on. Outside a sweep, none."""
    return int(os.environ.get(RESERVED, 0))
