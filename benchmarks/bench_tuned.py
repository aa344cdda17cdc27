"""A tuned, cross-validated result on slides, as a whole command on two cores, beside untuned attention on its folds.

The rival needs `pip install torchmil`.
"""

import tempfile

from benchmarks.attention import cross_validate
from benchmarks.bench_slides import FEW, slides, swept
from benchmarks.harness import Row, data_file

EPOCHS = 10  # as in torchmil's README
# On each of 5 folds, the default space's first 4 settings are searched on 3 inner folds.
SWEEP = {
    "methods": {"uf": {}},
    "protocol": {"kind": "nested", "inner_folds": 3},
    "search": {"space": "default", "trials": 4, "sampler": "random", "warm_start": True},
}


def against_attention(title, keys, folder):
    usage, results = swept(keys, folder, **SWEEP)
    seconds, cpu_seconds, their_auc = cross_validate(SWEEP | {"data": keys}, EPOCHS, threads=2)
    return Row(
        f"a tuned, cross-validated result on {title}, 2 cores",
        f"torchmil's ABMIL, untuned, {EPOCHS} epochs",
        f"{seconds / usage.seconds:.1f}×",
        f"AUC {1 - results['results'][0]['mean']:.3f} in {usage.seconds:.0f} s ({results['fits']['run']} fits), "
        f"against {their_auc:.3f} in {seconds:.0f} s; {usage.cpu_seconds:.0f} against {cpu_seconds:.0f} s of CPU",
    )


def run():
    with tempfile.TemporaryDirectory() as folder:
        yield against_attention(f"{FEW} made-up slides of 2,000 × 512", slides(folder), folder)
        table = data_file("tcga", "lung", "slides.csv")
        lung = {"path": str(table), "file": "slide_id", "label": "label", "group": "case_id"}
        yield against_attention("TCGA lung, with folds by patient", lung, folder)
