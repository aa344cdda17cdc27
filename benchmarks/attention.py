"""torchmil's attention MIL, in batches of 4 as in its README.

Adam has its own default rate: at the README's, a tenth of that, the model stays at chance on the made-up slides.
"""

import time
from itertools import pairwise

import numpy as np
from sklearn.metrics import roc_auc_score

from lspray.sweep.plan import make_plan


def cross_validate(sweep, epochs, threads):
    """Return the wall and CPU seconds of training and testing on the sweep's test splits, and their mean AUC.

    Imports and reading are not timed, nothing is validated, and no final model is trained, so it takes no less.
    """
    import torch
    from torchmil.models import ABMIL

    condition = make_plan(sweep).conditions[0]
    data, labels = condition.data, np.asarray(condition.data.labels)
    bags = [torch.tensor(data.rows[start:stop]) for start, stop in pairwise(data.offsets.tolist())]
    torch.set_num_threads(threads)
    wall, cpu, aucs = time.perf_counter(), time.process_time(), []
    for fold, split in enumerate(split for outer in condition.outers for split in outer.tests):
        torch.manual_seed(fold)
        model, rng = ABMIL(in_shape=tuple(bags[0].shape[1:])), np.random.default_rng(fold)
        optimizer = torch.optim.Adam(model.parameters())
        for _ in range(epochs):
            for batch in np.array_split(rng.permutation(split.train), len(split.train) // 4):
                optimizer.zero_grad()
                _, losses = model.compute_loss(torch.from_numpy(labels[batch]), *_padded([bags[i] for i in batch]))
                sum(losses.values()).backward()
                optimizer.step()
        with torch.no_grad():
            aucs.append(roc_auc_score(labels[split.held_out], [float(model(bags[i][None])) for i in split.held_out]))
    return time.perf_counter() - wall, time.process_time() - cpu, np.mean(aucs)


def _padded(bags):
    """Return the bags as one tensor, and a mask of their own rows unless they are all of one size."""
    import torch

    sizes = torch.tensor([len(bag) for bag in bags])
    if sizes.min() == sizes.max():
        return torch.stack(bags), None
    return torch.nn.utils.rnn.pad_sequence(bags, batch_first=True), torch.arange(int(sizes.max())) < sizes[:, None]
