"""Made-up slides, saved as the feature extractors save them."""

import h5py
import numpy as np


def make_bags(n=12, width=6, rows=(5, 12), seed=0, dtype=np.float32):
    """Two patches of every second bag show its class."""
    rng = np.random.default_rng(seed)
    bags = [rng.normal(3, 1, (rng.integers(*rows), width)).astype(dtype) for _ in range(n)]
    for bag in bags[1::2]:
        bag[:2, :3] += 4
    return bags


def corners(count, step=512):
    return step * np.stack(np.divmod(np.arange(count), 3), axis=1)


def write_h5(path, bag, **about):
    with h5py.File(path, "w") as file:
        file["features"], file["coords"] = bag, corners(len(bag))
        file["coords"].attrs.update(about)


def write_slides(folder, bags, suffix=".h5", write=write_h5):
    """CLAM's layout, with two slides a patient. Returns the data keys."""
    (folder / "features").mkdir(parents=True, exist_ok=True)
    for i, bag in enumerate(bags):
        write(folder / "features" / f"S-{i}.A1{suffix}", bag)
    lines = (f"p{i // 4}{i % 2},S-{i}.A1,{'tumor' if i % 2 else 'normal'}\n" for i in range(len(bags)))
    (folder / "slides.csv").write_text("case_id,slide_id,label\n" + "".join(lines))
    return {
        "path": str(folder / "slides.csv"),
        "file": "slide_id",
        "root": str(folder / "features"),
        "group": "case_id",
    }
