"""Some kernels take larger tiles with AVX-512. Either size runs on any processor, so both are checked on this one."""

import os
import subprocess
import sys

FIRST_STEPS = """
import sys, warnings
import numpy as np
from lspray.compile import lanes

lanes.MANY_REGISTERS = sys.argv[1] == "many"

from lspray import LatentClassifier
from lspray.data.features.convolutions import Convolutions

warnings.simplefilter("ignore")
rng = np.random.default_rng(0)
for solver, width, n_classes, longest in ("cccp", 19, 9, 11), ("cccp", 70, 2, 11), ("streamed", 70, 3, 70):
    bags = [rng.normal(size=(size, width)) for size in np.linspace(1, longest, n_classes, dtype=int)]
    model = LatentClassifier(solver=solver, max_iter=1, epsilon_y=0.3).fit(bags, range(n_classes))
    assert model.coef_.any()
    print(model.coef_.tolist(), model.class_scores(bags).tolist())
series = rng.normal(size=(50, 2)).astype(np.float32), np.array([0, 20, 50])
print(Convolutions.learn(*series, 600).transform(*series)[0].tolist())
"""


def test_both_sizes_of_tile_give_the_same_bits():
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    few, many = (
        subprocess.check_output([sys.executable, "-c", FIRST_STEPS, registers], env=environment, text=True)
        for registers in ("few", "many")
    )
    assert len(few.splitlines()) == 4
    assert few == many
