from pathlib import Path

import numpy as np
import pytest

from lspray import load_model
from lspray.data import DataSpec, DataWarning, load, load_unlabelled
from lspray.data.readers.listing import named_files
from lspray.data.recordings import mel
from lspray.errors import InputError
from tests.sweep.small import search

wfdb = pytest.importorskip("wfdb", reason="needs the extra lspray[recordings]")
soundfile = pytest.importorskip("soundfile", reason="needs the extra lspray[recordings]")


def wave(hertz, rate, seconds=1):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(int(rate * seconds)) / rate)


def write_record(folder, name, rate=200, unit="mV", **leads):
    signals = np.column_stack(list(leads.values()))
    stated = {"units": [unit] * len(leads), "sig_name": list(leads), "fmt": ["16"] * len(leads)}
    wfdb.wrsamp(name, rate, p_signal=signals, write_dir=str(folder), **stated)


def table(folder, names, **keys):
    lines = "".join(f"{name},{'ab'[i % 2]}\n" for i, name in enumerate(names))
    (folder / "labels.csv").write_text(f"record,label\n{lines}")
    return {"path": str(folder / "labels.csv"), "file": "record"} | keys


def test_records_are_brought_to_one_rate_one_order_of_leads_and_one_unit(tmp_path):
    gappy = wave(3, 200)
    gappy[50] = np.nan
    write_record(tmp_path, "a", I=wave(3, 200), aVR=wave(5, 200))
    write_record(tmp_path, "b", I=gappy, aVR=wave(5, 200))
    write_record(tmp_path, "c", 500, "uV", AVR=1000 * wave(5, 500), V1=wave(9, 500), I=1000 * wave(3, 500))
    with pytest.warns(DataWarning) as caught:
        data = load(DataSpec(**table(tmp_path, ["a", "b.hea", "c.dat"])))
    assert [finding.examples for finding in data.findings] == [("c.dat",), ("b.hea",)] and len(caught) == 2
    assert (data.structure, data.feature_names, data.offsets.tolist()) == (
        "sequences",
        ("I", "aVR"),
        [0, 200, 400, 600],
    )
    assert np.allclose(data.rows.reshape(3, 200, 2)[:, 5:-5], np.c_[wave(3, 200), wave(5, 200)][5:-5], atol=5e-3)
    assert data.locations[300].tolist() == (0.5, 0.505)


def test_a_submitted_record_takes_its_samples_along(tmp_path):
    for name in "ab":
        write_record(tmp_path, name, I=wave(3, 200))
    sent = {Path(location).name for location in named_files(DataSpec(**table(tmp_path, ["a", "b.hea"])))}
    assert sent == {"a.hea", "a.dat", "b.hea", "b.dat"}


def test_faulty_recordings_are_named_together(tmp_path):
    for name in "abcd":
        write_record(tmp_path, name, I=wave(3, 200))
    write_record(tmp_path, "e", II=wave(3, 200))
    (tmp_path / "c.dat").unlink()
    (tmp_path / "d.dat").write_bytes(bytes(10))
    (tmp_path / "f.wav").write_bytes(b"RIFF")
    with pytest.raises(
        InputError, match=r"(?s)4 of 6.*c \(it needs c.dat.*d \(it is damaged.*f \(.*without the lead I: e"
    ):
        load(DataSpec(**table(tmp_path, "abcdef")))


def test_a_tone_is_in_its_band_whatever_its_rate_and_format(tmp_path):
    for path, hertz, rate in ("low/1.wav", 440, 8000), ("high/2.flac", 2000, 8000), ("high/3.ogg", 2000, 22050):
        (tmp_path / path).parent.mkdir(exist_ok=True)
        soundfile.write(tmp_path / path, np.c_[wave(hertz, rate), wave(hertz, rate)], rate)
    with pytest.warns(DataWarning, match="at 22050 Hz were resampled to 8000 Hz"):
        data = load(spec := DataSpec(path=tmp_path))
    assert data.rows.shape == (300, 64) and data.locations[99].tolist() == (0.99, 1)
    loudest = mel.band_centres(8000)[data.rows[50::100].argmax(axis=1)]
    assert loudest == pytest.approx([2000, 2000, 440], rel=0.03)
    with pytest.warns(DataWarning, match="resampled"):
        alone = load_unlabelled(spec, tmp_path / "high/3.ogg", data.feature_names, 64, data.reading)
    assert np.array_equal(alone.rows, data.rows[100:200])
    with pytest.warns(DataWarning, match="resampled"):
        assert load(DataSpec(path=tmp_path, front_end="waveform", rate=1000)).rows.shape == (3000, 1)


def test_the_front_end_against_its_definition():
    samples, rate = np.random.default_rng(0).normal(size=800).astype(np.float32), 8000
    taper = np.sin(np.pi * np.arange(200) / 200) ** 2
    hertz = np.arange(257) * rate / 512
    waves = np.exp(-2j * np.pi * np.outer(hertz, np.arange(200)) / rate)
    power = np.abs(waves @ (samples[4 * 80 - 60 :][:200] * taper / taper.sum())) ** 2
    edges = 700 * (10 ** (np.linspace(0, 2595 * np.log10(1 + 4000 / 700), 66) / 2595) - 1)
    triangles = [
        np.maximum(0, np.minimum((hertz - low) / (middle - low), (high - hertz) / (high - middle)))
        for low, middle, high in zip(edges, edges[1:], edges[2:], strict=False)
    ]
    assert np.allclose(mel.log_mel(samples, rate)[4], 10 * np.log10(np.array(triangles) @ power + 1e-9), atol=1e-3)


@pytest.mark.slow
def test_windows_truth_and_evidence_are_in_seconds(tmp_path):
    rng, names = np.random.default_rng(0), [f"r{i}" for i in range(24)]
    for i, name in enumerate(names):
        signal = rng.normal(0, 0.1, 200)
        signal[100:125] += 2 * (i % 2)
        write_record(tmp_path, name, 50, I=signal)
    (tmp_path / "truth.csv").write_text("record,start,stop\n" + "".join(f"{name},2.1,2.4\n" for name in names[1::2]))
    data = table(tmp_path, names, window={"length": "500ms", "stride": "0.5s"}, truth=str(tmp_path / "truth.csv"))
    protocol = {"kind": "holdout", "folds": 2, "test_fraction": 0.25}
    methods = {"uf": {"C": 10, "background_class": "a"}}
    done = search(
        {"name": "s", "data": data, "protocol": protocol, "methods": methods, "metrics": ["pointing"]}, tmp_path
    )
    assert done.results["results"][0]["metrics"]["pointing"]["mean"] == 1
    evidence = load_model(done.model("uf")).explain(str(tmp_path / "r1.hea")).query("`class` == 'b'")
    assert len(evidence) == 8 and evidence.loc[evidence.score.idxmax(), ["start", "stop"]].tolist() == [2, 2.5]
