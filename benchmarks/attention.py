"""torchmil's attention MIL, in batches of 4 as in its README.

Adam has its own default rate: at the README's, a tenth of that, the model stays at chance on these slides.
"""

import csv
import time
from pathlib import Path

import h5py
import numpy as np
from sklearn.metrics import roc_auc_score


def cross_validate(keys, epochs, folds=range(5)):
    """For each fold, (CPU seconds of training so far, test AUC) after each epoch.

    The bags are in memory already, and there is no validation pass, so these times are the least that it could take.
    """
    import torch
    from torchmil.models import ABMIL

    torch.set_num_threads(1)
    table, bags = list(csv.DictReader(Path(keys["path"]).read_text().splitlines())), []
    for row in table:
        with h5py.File(Path(keys["path"]).with_name(f"{row['slide_id']}.h5")) as file:
            bags.append(torch.from_numpy(file["features"][()]))
    labels, fold_of = (np.array([int(row[key]) for row in table]) for key in ("label", "fold"))
    for fold in folds:
        torch.manual_seed(fold)
        model, rng = ABMIL(in_shape=tuple(bags[0].shape[1:])), np.random.default_rng(fold)
        optimizer, seconds, history = torch.optim.Adam(model.parameters()), 0.0, []
        train, test = np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)
        for _ in range(epochs):
            start = time.process_time()
            for batch in np.array_split(rng.permutation(train), len(train) // 4):
                optimizer.zero_grad()
                _, losses = model.compute_loss(torch.from_numpy(labels[batch]), torch.stack([bags[i] for i in batch]))
                sum(losses.values()).backward()
                optimizer.step()
            seconds += time.process_time() - start
            with torch.no_grad():
                history.append((seconds, roc_auc_score(labels[test], [float(model(bags[i][None])) for i in test])))
        yield history
