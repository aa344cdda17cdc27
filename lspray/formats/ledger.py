"""Ledgers from before rows had checksums."""

from collections.abc import Callable

import sqlalchemy as sql


def add_checksum_column(db: sql.Connection, table: str) -> None:
    """Give the table of fits its checksum column, if it has none. The rows that are there get null."""
    if "checksum" not in (column["name"] for column in sql.inspect(db).get_columns(table)):
        db.exec_driver_sql(f"ALTER TABLE {table} ADD COLUMN checksum BIGINT")


def is_sound_without_checksum(error: str | None, payload: bytes, is_whole: Callable[[bytes], bool]) -> bool:
    """Judge a row whose checksum is null by its content: a failure by its text, and a result by `is_whole`."""
    if error:
        return "\0" not in error
    return is_whole(payload)
