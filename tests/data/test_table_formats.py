"""Every format of tables gives the same examples, and each refuses what is too large before it is held."""

import datetime
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from lspray.data import DataSpec, DataWarning, load, registry, spec
from lspray.data.guess import guess_keys
from lspray.errors import InputError
from tests.data import new_reader

CSV = "size,colour,label\n1.5,light red,a\n,blue,b\n3,blue,a\n"
CODED = {"categorical": "colour", "missing": "fill"}
ARFF = """% a remark
@RELATION things
@attribute size integer
@attribute 'colour' {light red, blue}
@attribute seen date "yyyy-MM-dd"
@attribute label {a,b}

@data
1.5,light red,2024-01-01,a
?,'blue',2024-01-02,b
{0 3, 1 blue, 2 2024-01-03}
"""


def test_a_new_format_is_one_short_file_and_one_line(read, write, monkeypatch):
    reader = registry.Reader("new_reader", registry.TABLE_KEYS, ".jsonl", is_table=True)
    monkeypatch.setitem(registry.READERS, "jsonl", reader)
    monkeypatch.setitem(sys.modules, "lspray.data.readers.new_reader", new_reader)
    monkeypatch.setitem(spec.KEYS, "jsonl", reader.keys | {"path"})  # which is made from READERS on import
    path = write(pd.read_csv(write(CSV)).to_json(orient="records", lines=True), "data.jsonl")
    keys = guess_keys(path).keys
    assert keys == {"path": path, "label": "label", "categorical": ["colour"], "missing": "fill"}
    assert load(DataSpec(**keys)).digest == read(CSV, **CODED).digest


def test_arff_declares_its_categories(read):
    assert read(ARFF, "a.arff", ignore="seen", missing="fill").digest == read(CSV, **CODED).digest
    with pytest.raises(InputError, match=r"a\.txt, line 10, column 1 \('size'\).*missing: fill"):
        read(ARFF, "a.txt", ignore="seen")
    with pytest.raises(InputError, match=r"not a readable ARFF file.*green"):
        read(ARFF.replace("'blue'", "green"), "a.arff")


def test_a_workbook_reads_like_its_sheet_as_text(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["See the next sheet"])
    sheet = book.create_sheet("Things")
    rows = [["Stock"], [], ["size", "colour", "seen", "label"], [1.5, "light red", datetime.date(2024, 1, 1), "a"]]
    for row in [*rows, ["#N/A", "blue ", None, "b"], [], ["3", "blue", None, "a"]]:
        sheet.append(row)
    book.save(path := tmp_path / "things.xlsx")
    with pytest.warns(DataWarning, match="read 'Things', the fullest"):
        assert load(DataSpec(path=path, ignore="seen", **CODED)).digest == read(CSV, **CODED).digest
    with pytest.raises(InputError, match=r"things\.xlsx, row 5, column 1 \('size'\): '#N/A'"):
        load(DataSpec(path=path, sheet="Things", ignore="seen", categorical="colour"))
    with pytest.raises(InputError, match="did you mean 'Things'"):
        load(DataSpec(path=path, sheet="thing"))


def test_the_names_of_parquet_folders_stay_text(tmp_path):
    pd.DataFrame({"x": [1, 2], "label": ["007", "a/b"]}).to_parquet(tmp_path / "t", partition_cols=["label"])
    assert load(DataSpec(path=tmp_path / "t")).classes == ("007", "a/b")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
@pytest.mark.parametrize("form", ["dictionary", "list", "delta"])
def test_a_small_parquet_file_of_much_text_is_refused_within_little_memory(tmp_path, form):
    """The file holds 20 GB of text; 400 MB for the delta encoding, which is costly to write, with a lower limit."""
    n_rows, options, limit = 20_000, {"store_schema": False}, ""
    notes = pa.DictionaryArray.from_arrays(np.zeros(n_rows, np.int32), ["x" * 1_000_000])
    if form == "list":
        notes = pa.ListArray.from_arrays(np.arange(n_rows + 1, dtype=np.int32), notes)
    if form == "delta":
        notes, limit = pa.chunked_array([["x" * 20_000] * 100] * 200), "limits.TEXT_BYTES = 100 << 20"
        options = {"use_dictionary": False, "column_encoding": {"note": "DELTA_BYTE_ARRAY"}}
    table = pa.table({"label": np.arange(n_rows) % 2, "note": notes})
    parquet.write_table(table, path := tmp_path / "t.parquet", compression="zstd", **options)
    assert path.stat().st_size < 100_000
    code = f"""
import resource
resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
from lspray.data import DataSpec, limits, load
{limit}
try:
    load(DataSpec(path={str(path)!r}, ignore="note"))
except ValueError as error:
    print(error)
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""
    message, kilobytes = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert "too large" in message and "bytes of text" in message
    assert int(kilobytes) < 500_000
