"""torchmil's attention MIL, in batches of 4 as in its README.

Adam has its own default rate: at the README's, a tenth of that, the model stays at chance on these slides.
"""

import csv
import time
from pathlib import Path

import h5py
import numpy as np
from sklearn.metrics import roc_auc_score


def cross_validate(keys, epochs, threads):
    """The wall and CPU seconds from reading the files to each fold's test AUC, and the mean of those.

    Imports are not timed, nothing is validated, and no final model is trained, so this is the least that it takes.
    """
    import torch
    from torchmil.models import ABMIL

    torch.set_num_threads(threads)
    wall, cpu, aucs = time.perf_counter(), time.process_time(), []
    table, bags = list(csv.DictReader(Path(keys["path"]).read_text().splitlines())), []
    for row in table:
        with h5py.File(Path(keys["path"]).with_name(f"{row['slide_id']}.h5")) as file:
            bags.append(torch.from_numpy(file["features"][()]))
    labels, fold_of = (np.array([int(row[key]) for row in table]) for key in ("label", "fold"))
    for fold in range(5):
        torch.manual_seed(fold)
        model, rng = ABMIL(in_shape=tuple(bags[0].shape[1:])), np.random.default_rng(fold)
        optimizer = torch.optim.Adam(model.parameters())
        train, test = np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)
        for _ in range(epochs):
            for batch in np.array_split(rng.permutation(train), len(train) // 4):
                optimizer.zero_grad()
                _, losses = model.compute_loss(torch.from_numpy(labels[batch]), torch.stack([bags[i] for i in batch]))
                sum(losses.values()).backward()
                optimizer.step()
        with torch.no_grad():
            aucs.append(roc_auc_score(labels[test], [float(model(bags[i][None])) for i in test]))
    return time.perf_counter() - wall, time.process_time() - cpu, np.mean(aucs)
