"""A damaged ledger costs some fits, and never a result."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from lspray.errors import RunError
from lspray.sweep.store.ledger import Ledger, parse_url
from tests.sweep.small import search, sweep_of

STORED = Path(__file__).parents[1] / "fixtures/store-1"
DAMAGE = {
    "cut a little": lambda content: content[:-100],
    "cut in half": lambda content: content[: len(content) // 2],
    "a page zeroed": lambda content: content[:16384] + bytes(4096) + content[20480:],
    "no header": lambda content: b"x" * 100 + content[100:],
}


def settled(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return path.read_bytes()


def findings(finished):
    return finished.findings, (finished.model("uf") / "arrays.npz").stat().st_size


@pytest.mark.parametrize("damage", DAMAGE)
def test_what_is_damaged_is_fitted_again(bags, tmp_path, damage):
    before = findings(first := search(sweep_of(bags), tmp_path))
    (tmp_path / "ledger.db").write_bytes(DAMAGE[damage](settled(tmp_path / "ledger.db")))
    again = search(sweep_of(bags), tmp_path)
    assert findings(again) == before
    assert 0 < again.counts["run"] <= first.counts["run"] - (damage != "no header")
    assert search(sweep_of(bags), tmp_path).counts["run"] == 0


def test_a_changed_number_is_noticed(bags, tmp_path):
    first = search(sweep_of(bags), tmp_path)
    with closing(sqlite3.connect(tmp_path / "ledger.db")) as db, db:
        db.execute("UPDATE lspray_fits SET objective = objective + 1 WHERE rowid = 3")
    again = search(sweep_of(bags), tmp_path)
    assert again.counts["run"] == 1 and again.findings == first.findings


def test_rows_without_a_checksum_are_checked_by_their_content(tmp_path):
    path = Path(shutil.copy(STORED / "ledger.db", tmp_path))
    with closing(sqlite3.connect(path)) as db, db:
        rows = dict(db.execute("SELECT key, payload FROM lspray_fits"))
        hurt = [min(rows, key=lambda key: len(rows[key])), max(rows, key=lambda key: len(rows[key]))]
        for key in hurt:
            content = bytearray(rows[key])
            content[len(content) // 2] ^= 0xFF
            db.execute("UPDATE lspray_fits SET payload = ? WHERE key = ?", (bytes(content), key))
    said = []
    with closing(Ledger(parse_url(f"sqlite:///{path}"), "any", said.append)) as ledger:
        assert set(ledger.look_up(rows)) == set(rows) - set(hurt)
    assert len(said) == 1 and "fitted again" in said[0]


def test_another_file_given_as_the_ledger_is_left_alone(tmp_path):
    (path := tmp_path / "thesis.txt").write_text("not a ledger " * 100)
    with pytest.raises(RunError, match="Move that file away, or give another --ledger"):
        Ledger(parse_url(f"sqlite:///{path}"), "any")
    assert path.read_text() == "not a ledger " * 100
