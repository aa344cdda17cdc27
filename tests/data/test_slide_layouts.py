"""Features as STAMP and TRIDENT write them, and the scanned slides beside them."""

import h5py
import numpy as np
import pytest

from lspray.data import DataSpec, DataWarning, load, load_unlabelled
from lspray.data.findings import FindingKind
from lspray.errors import InputError
from lspray.support.cache import VARIABLE
from tests.data.slides import corners, make_bags, write_scan, write_slides

BAGS = make_bags(4)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv(VARIABLE, str(tmp_path / ".cache"))


def as_stamp(step=256.0, **stated):
    def write(path, bag):
        with h5py.File(path, "w") as file:
            file["feats"], file["coords"] = bag, corners(len(bag), step)
            file.attrs.update({"extractor": "ctranspath"} | stated)

    return write


def as_trident(encoder, summary=lambda bag: bag):
    def write(path, bag):
        with h5py.File(path, "w") as file:
            file["features"], file["coords"] = summary(bag), corners(len(bag))
            file["features"].attrs["encoder"] = encoder

    return write


@pytest.mark.parametrize(
    "write",
    [as_stamp(unit="um", tile_size_um=256.0, tile_size_px=224), as_stamp(unit="um", tile_size=256.0), as_stamp(224)],
    ids=["2.1", "2.0", "1"],
)
def test_stamps_micrometres_become_pixels_where_the_slide_is_there(tmp_path, write):
    keys = write_slides(tmp_path, BAGS, write=write)
    with pytest.warns(DataWarning, match="in micrometres"):
        data = load(DataSpec(**keys))
    assert data.locations[1].tolist() == (0, 256, 256, 512)
    for i in range(4):
        write_scan(tmp_path / f"scans/S-{i}.A1.svs")
    data = load(DataSpec(**keys))
    assert data.locations[1].tolist() == (0, 512, 512, 1024)
    assert FindingKind.MICROMETRES not in [finding.kind for finding in data.findings]


def test_features_from_two_extractors_are_not_mixed(tmp_path):
    keys = write_slides(tmp_path / "a", BAGS, write=as_trident("uni_v1"))
    trained = load(DataSpec(**keys)).reading
    later = write_slides(tmp_path / "b", BAGS, write=as_stamp(extractor="resnet50-0123abcd"))
    with pytest.raises(InputError, match=r"extractor other than 'uni_v1': S-0.A1 \('resnet50'\)"):
        load_unlabelled(DataSpec(**keys | {"root": None}), later["path"], None, 6, trained)
    as_trident("resnet50")(tmp_path / "a/features/S-2.A1.h5", BAGS[2])
    with pytest.raises(InputError, match=r"(?s)1 of 4 files.*S-2.A1 \('resnet50'\)"):
        load(DataSpec(**keys))


@pytest.mark.parametrize("summary", [lambda bag: bag.mean(0), lambda bag: bag.mean(0)[None]])
def test_one_vector_for_a_slide_may_come_with_its_patches_coords(tmp_path, summary):
    data = load(DataSpec(**write_slides(tmp_path, BAGS, write=as_trident("titan", summary))))
    assert np.array_equal(data.rows, [bag.mean(0) for bag in BAGS]) and data.locations is None


def test_a_scanned_slide_is_told_how_to_become_features(tmp_path):
    keys = write_slides(tmp_path, BAGS, ".svs", lambda path, _: path.write_bytes(b"II*\0"))
    for given in keys, {"path": str(tmp_path / "features/S-0.A1.svs")}:
        with pytest.raises(InputError, match=r"a scanned slide.*TRIDENT"):
            load(DataSpec(**given))
