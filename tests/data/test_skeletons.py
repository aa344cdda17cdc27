import gzip
import math

import numpy as np
import pytest

from lspray.data import DataSpec, DataWarning, load, load_unlabelled
from lspray.errors import InputError

ALL = ["joints", "velocities", "angles"]
MM = np.random.default_rng(0).integers(-900, 900, (12, 20, 3))


def packed(mm):
    return {"joints_mm": mm.astype(np.int16), "offsets": [0, 6, len(mm)], "gesture": [6, 12], "subject": [4, 2]}


def raw(mm):
    frames = (" ".join(f"{x / 1000} {y / 1000} {z / 1000} 1.000000" for x, y, z in frame) for frame in mm)
    return "".join(f"{1854777971 + t} {frame}\r\n" for t, frame in enumerate(frames))


def test_features_match_their_definitions(read):
    data = read(packed(MM), features=ALL)
    assert (data.structure, data.rows.shape, data.groups) == ("sequences", (12, 57 + 60 + 22), None)
    value = dict(zip(data.feature_names, data.rows.T, strict=True))
    assert value["head.y"] == pytest.approx((MM[:, 3, 1] - MM[:, 0, 1]) / 1000, abs=1e-6)
    steps = [0 if t in (0, 6) else (MM[t, 11, 2] - MM[t - 1, 11, 2]) * 0.03 for t in range(12)]
    assert value["right_hand.vz"] == pytest.approx(steps, abs=1e-4)
    sides = [(math.dist(f[12], f[13]), math.dist(f[13], f[14]), math.dist(f[12], f[14])) for f in MM]
    knee = [math.acos((a * a + b * b - c * c) / (2 * a * b)) for a, b, c in sides]
    assert value["angle(left_hip,left_knee,left_ankle)"] == pytest.approx(knee, abs=1e-5)
    assert data.digest == read(packed(MM), features=ALL[::-1]).digest
    with pytest.raises(InputError, match="did you mean 'angles'"):
        read(packed(MM), features="angle")


def test_untracked_frames_are_bridged_and_get_no_noise_of_their_own(read):
    mm = MM.copy()
    mm[[0, 3, 11]] = 0
    rows = read(packed(mm), noise=5).rows
    assert np.array_equal(rows[[0, 11]], rows[[1, 10]])
    assert rows[3] == pytest.approx((rows[2] + rows[4]) / 2, abs=1e-6)


def test_noise_is_in_centimetres_and_comes_before_features(read):
    still = packed(np.tile(MM[:1], (500, 1, 1)))
    noise = read(still, noise=8).rows - read(still).rows
    assert noise.std() == pytest.approx(0.08 * math.sqrt(2), rel=0.05)  # the joint's and the hip's


def test_a_folder_of_recordings_equals_the_packed_file(read, write, tmp_path):
    write(raw(MM[:6]), "raw/P1_1_6A_p04.csv")
    write(gzip.compress(raw(MM[6:]).encode()), "raw/P2_1_12_p02.csv.gz")
    write("XQPCTick;Tag\n", "raw/P2_1_12_p02.tagstream")
    write(raw(0 * MM), "raw/P1_2_3_p09.csv")
    spec = DataSpec(path=tmp_path / "raw", features=ALL, group="subject")
    with pytest.warns(DataWarning, match="left out P1_2_3_p09"):
        data = load(spec)
    assert (data.names, data.classes, data.groups.tolist()) == (("P1_1_6A_p04", "P2_1_12_p02"), (6, 12), [1, 0])
    assert data.rows == pytest.approx(read(packed(MM), features=ALL).rows, abs=1e-4)
    new = load_unlabelled(spec, write(raw(MM[:6]), "today.txt"), data.feature_names, data.rows.shape[1])
    assert np.array_equal(new.rows, data.rows[:6])
    write(raw(MM), "raw/notes.csv")
    with pytest.raises(InputError, match=r"notes\.csv: a recording's name"):
        load(spec)
