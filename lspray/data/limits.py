"""Sizes past which a file is refused rather than left to exhaust the machine. docs/data.md lists them."""

from lspray.errors import InputError

TEXT_BYTES = 2 << 30
BINARY_BYTES = 8 << 30
LINE_BYTES = 16 << 20
ROWS = 50_000_000
FEATURES = 10_000_000
VALUES = 1_000_000_000
PATCHES = 5_000_000  # with coordinates, in one file
PIXELS = 150_000_000  # of one image
CLASSES = 10_000


def check(count: int, limit: int, what: str, source: str) -> None:
    if count > limit:
        raise InputError(f"{source} is too large: at least {count:,} {what}, and the limit is {limit:,}")


def check_dense(n_rows: int, n_features: int, source: str) -> None:
    check(n_rows, ROWS, "rows", source)
    check(n_features, FEATURES, "features", source)
    check(n_rows * n_features, VALUES, "values", source)
