"""The ledger: every finished fit, under a hash of its inputs. SQLite or PostgreSQL. It is the truth."""

import time
import zlib
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sql
from filelock import FileLock
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError

from lspray.errors import InputError, RunError
from lspray.formats.ledger import add_checksum_column, is_sound_without_checksum
from lspray.pipeline import payload
from lspray.pipeline.outcome import Outcome
from lspray.support.files import digest
from lspray.support.journals import journal_mode
from lspray.support.redact import redact, remember
from lspray.sweep.store import salvage

FORMAT = 1
_PATIENCE = 120  # seconds for a PostgreSQL server to come back
_CHUNK = 500
# Both ends then notice within half a minute that the other's machine has vanished, and the server frees the lock.
_KEEPALIVES = {"keepalives_idle": 10, "keepalives_interval": 5, "keepalives_count": 3, "tcp_user_timeout": 30_000}
T = TypeVar("T")

_tables = sql.MetaData()
_format = sql.Table("lspray_format", _tables, sql.Column("version", sql.Integer, primary_key=True))
_fits = sql.Table(
    "lspray_fits",
    _tables,
    sql.Column("key", sql.String(32), primary_key=True),
    sql.Column("objective", sql.Double),
    sql.Column("converged", sql.Boolean, nullable=False),
    sql.Column("passes", sql.BigInteger, nullable=False),
    sql.Column("payload", sql.LargeBinary, nullable=False),
    sql.Column("error", sql.Text),
    sql.Column("seconds", sql.Double, nullable=False),
    sql.Column("node", sql.Text, nullable=False),
    sql.Column("sweep", sql.Text, nullable=False),
    sql.Column("finished", sql.Double, nullable=False),
    sql.Column("checksum", sql.BigInteger),
)
_OUTCOME = [name for name in Outcome._fields if name in _fits.c]


def parse_url(url: str) -> sql.URL:
    remember(url)
    try:
        parsed = sql.make_url(url.replace("postgres://", "postgresql://", 1))
    except (ArgumentError, ValueError):
        parsed = None
    if parsed is None or parsed.drivername not in ("sqlite", "postgresql", "postgresql+psycopg"):
        raise InputError("--ledger takes postgresql://USER@HOST/DATABASE or sqlite:///PATH")
    if parsed.drivername == "sqlite" and parsed.database in (None, "", ":memory:"):
        raise InputError("--ledger needs a file after sqlite:///")
    if "@" in f"{parsed.host}{parsed.database}" and parsed.password:
        raise InputError("--ledger: write an @ in the password as %40, or give the password in PGPASSWORD")
    return parsed


class Ledger:
    """Open for one sweep. On PostgreSQL the connection holds that sweep's lock, so one driver runs it at a time."""

    def __init__(self, url: sql.URL, sweep: str, say: Callable[[str], None] = lambda _: None) -> None:
        self._say, self._has_warned, self._is_rebuilt = say, False, False
        self._sweep, self._local = sweep, url.get_backend_name() == "sqlite"
        self._name = str(url.database) if self._local else redact(url.render_as_string())
        self._connection: sql.Connection | None = None
        self._patience = 0.0  # a server that was never there is not waited for
        try:
            timeout = {"timeout": 60} if self._local else {"connect_timeout": 5, **_KEEPALIVES}
            self._engine = sql.create_engine(url, poolclass=sql.NullPool, connect_args=timeout, hide_parameters=True)
        except ImportError:
            raise RunError("a PostgreSQL ledger needs its driver: install lspray with the extra [postgres]") from None
        insert = (sqlite if self._local else postgresql).insert(_fits)
        fresh = {column.name: insert.excluded[column.name] for column in _fits.c}
        allowed = _fits.c.error.isnot(None) | insert.excluded.error.is_(None)
        self._upsert = insert.on_conflict_do_update(index_elements=["key"], set_=fresh, where=allowed)
        wanted = _fits.c.key.in_(sql.bindparam("keys", expanding=True))
        self._select = sql.select(*(_fits.c[name] for name in ("key", "checksum", *_OUTCOME))).where(wanted)
        try:
            self._prepare(url)
        except BaseException:
            self.close()
            raise
        self._patience = 0 if self._local else _PATIENCE

    def look_up(self, keys: Collection[str]) -> dict[str, Outcome]:
        """A damaged row is left out, and so is fitted again."""
        listed, found = list(keys), dict[str, Outcome]()
        for start in range(0, len(listed), _CHUNK):
            chunk = {"keys": listed[start : start + _CHUNK]}
            rows = self._transact(lambda db, chunk=chunk: db.execute(self._select, chunk).all())  # type: ignore[misc]
            for key, checksum, *values in rows:
                if _is_sound(key, checksum, outcome := Outcome(*values)):
                    found[key] = outcome
                elif not self._has_warned:
                    self._has_warned = True
                    self._say(f"warning: {self._name} has damaged fits; they are fitted again")
        return found

    def record(self, outcomes: Mapping[str, Outcome]) -> None:
        """All or none. A failure never replaces a result."""
        shared = {"sweep": self._sweep, "finished": time.time()}
        rows = [_columns(key, outcome) | shared for key, outcome in outcomes.items()]
        if rows:
            self._transact(lambda db: db.execute(self._upsert, rows))

    def close(self) -> None:
        if self._connection is not None:
            self._connection.invalidate()
            self._connection = None

    def _prepare(self, url: sql.URL) -> None:
        if not self._local:
            return self._transact(self._create)
        path = Path(str(url.database))
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")):
            self._transact(self._create)

    def _create(self, db: sql.Connection) -> None:
        if not self._local:
            db.execute(sql.select(sql.func.pg_advisory_xact_lock(_lock_number(None))))
        _format.create(db, checkfirst=True)
        version = db.scalar(sql.select(sql.func.max(_format.c.version)))
        if version is not None and version > FORMAT:
            raise InputError(f"{self._name} has ledger format {version}, from a newer lspray; upgrade lspray")
        _fits.create(db, checkfirst=True)
        add_checksum_column(db, _fits.name)
        if version is None:
            db.execute(sql.insert(_format).values(version=FORMAT))

    def _connect(self) -> sql.Connection:
        db = self._connection = self._engine.connect()
        if self._local:
            mode = journal_mode(Path(self._name))
            db.exec_driver_sql(f"PRAGMA journal_mode={mode}")
            if mode == "WAL":  # a commit then survives the process's death without waiting for the disk
                db.exec_driver_sql("PRAGMA synchronous=NORMAL")
            db.commit()
            return db
        for name, value in _KEEPALIVES.items():
            db.exec_driver_sql(f"SET tcp_{name.removeprefix('tcp_')}={value}")
        locked = db.scalar(sql.select(sql.func.pg_try_advisory_lock(_lock_number(self._sweep))))
        db.commit()
        if not locked:
            raise already_running(self._sweep, self._name)
        return db

    def _transact(self, work: Callable[[sql.Connection], T]) -> T:
        give_up = time.monotonic() + self._patience
        while True:
            try:
                db = self._connection or self._connect()
                with db.begin():
                    return work(db)
            except RunError:
                # After a break in the network, the lock's holder may be this driver's own earlier connection.
                self.close()
                if time.monotonic() >= give_up:
                    raise
            except DBAPIError as error:
                self.close()
                cause = redact(str(error.orig).strip().partition("\n")[0]).rstrip(".")
                if self._local and salvage.is_damage(cause):
                    self._rebuild(cause)
                    continue
                full = "disk is full" in cause or "No space left" in cause or "disk I/O" in cause
                if full or time.monotonic() >= give_up:
                    advice = "If the disk is full, free some space. " if full else ""
                    raise RunError(
                        f"cannot use the ledger {self._name}: {cause}. {advice}What it has recorded is kept, and the "
                        "same command carries on from there."
                    ) from None
            time.sleep(0.5)

    def _rebuild(self, cause: str) -> None:
        """Set the damaged file aside, and start a new one from the rows that can still be read."""
        path = Path(self._name)
        if self._is_rebuilt or (path.name != "ledger.db" and "not a database" in cause):
            raise RunError(f"cannot use the ledger {path}: {cause}. Move that file away, or give another --ledger.")
        self._is_rebuilt, aside = True, salvage.set_aside(path)
        self._transact(self._create)
        saved = 0
        for rows in salvage.readable_rows(aside, _fits.name):
            stored = [{name: row.get(name) for name in _fits.c.keys()} for row in rows]  # noqa: SIM118
            if sound := [row for row in stored if _is_sound_row(row)]:
                self._transact(lambda db, sound=sound: db.execute(self._upsert, sound))  # type: ignore[misc]
                saved += len(sound)
        self._say(f"warning: {path} was damaged ({cause}), and is now {aside.name}; {saved:,} fits were recovered")


def _checksum(key: str, outcome: Outcome) -> int:
    objective = None if outcome.objective is None else float(outcome.objective) + 0.0
    facts = key, objective, bool(outcome.converged), int(outcome.passes), outcome.error
    return zlib.crc32(outcome.payload, zlib.crc32(ascii(facts).encode()))


def _is_sound(key: str, checksum: int | None, outcome: Outcome) -> bool:
    try:
        if checksum is not None:
            return checksum == _checksum(key, outcome)
        return is_sound_without_checksum(outcome.error, outcome.payload, payload.is_whole)
    except (TypeError, ValueError):
        return False


def _is_sound_row(row: dict[str, Any]) -> bool:
    complete = all(row[column.name] is not None for column in _fits.c if not column.nullable)
    outcome = Outcome(*(row[name] for name in _OUTCOME))
    return complete and row["converged"] in (0, 1) and _is_sound(row["key"], row["checksum"], outcome)


def _columns(key: str, outcome: Outcome) -> dict[str, object]:
    """An error may quote any text, and a database takes neither NUL nor half a surrogate pair."""
    error = outcome.error and outcome.error.replace("\0", " ").encode(errors="replace").decode()
    outcome = outcome._replace(error=error)
    return {name: getattr(outcome, name) for name in _OUTCOME} | {"key": key, "checksum": _checksum(key, outcome)}


def has_fits_since(url: sql.URL, moment: float) -> bool:
    """Say whether any fit was recorded after this time. A ledger that cannot be read has none."""
    try:
        with sql.create_engine(url, poolclass=sql.NullPool).connect() as db:
            return db.scalar(sql.select(_fits.c.key).where(_fits.c.finished > moment).limit(1)) is not None
    except (DBAPIError, ImportError):
        return False


def already_running(sweep: str, where: object) -> RunError:
    return RunError(f"another driver is already running the sweep '{sweep}' on {where}; wait for it, or stop it first")


def _lock_number(sweep: str | None) -> sql.ColumnElement[int]:
    return sql.literal(int(digest(["lspray", sweep])[:15], 16), sql.BigInteger)
