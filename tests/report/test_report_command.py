import json

import pytest

from lspray.cli.outputs import report
from lspray.errors import RunError
from tests.report.made_up import write_sweep


def test_a_store_that_cannot_be_written_to_is_named_and_another_folder_serves(tmp_path, capsys):
    results = write_sweep(tmp_path, methods=["m"], trials=1, key="earlier")
    record = {"key": "later", "sweep": {"seed": 7, "metric": "error", "methods": {"m": {}}}}
    (tmp_path / "record.json").write_text(json.dumps(results | record))
    (tmp_path / "tables").touch()  # permissions would not stop root
    with pytest.raises(RunError, match=r"cannot write the report to .*Give --out"):
        report(str(tmp_path), tmp_path)
    report(str(tmp_path), tmp_path, out=tmp_path / "new/folder")
    assert (tmp_path / "new/folder/tables/losses.csv").is_file()
    printed = capsys.readouterr()
    assert printed.out == f"{tmp_path}/new/folder/report.html\n" and "changed the seed" in printed.err
