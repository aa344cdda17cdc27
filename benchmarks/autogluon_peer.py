"""`python autogluon_peer.py POOLED.npz SECONDS`, in its own environment: prints the mean error over the folds."""

import sys
import tempfile

import numpy as np
import pandas as pd
from autogluon.tabular import TabularPredictor

arrays, errors = np.load(sys.argv[1]), []
table = pd.DataFrame(arrays["X"]).add_prefix("x").assign(y=arrays["y"])
for fold in np.unique(arrays["fold"]):
    train, test = table[arrays["fold"] != fold], table[arrays["fold"] == fold]
    with tempfile.TemporaryDirectory() as folder:
        predictor = TabularPredictor("y", path=folder, verbosity=0).fit(train, time_limit=float(sys.argv[2]))
        errors.append(np.mean(predictor.predict(test) != test.y))
print(np.mean(errors))
