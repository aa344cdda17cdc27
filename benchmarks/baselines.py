"""The latent classifier as one would write it with NumPy and SciPy, or with PyTorch.

Both follow lspray's continuation and its rule for a stalled descent, and leave out its closing CCCP step.
"""

import numpy as np
from scipy.optimize import minimize
from sklearn.base import BaseEstimator, ClassifierMixin

from lspray.learners.cccp import STAGE_TOL, stages
from lspray.learners.lbfgs import WINDOW, is_stall
from lspray.models.inputs import Candidates, offsets_of
from lspray.models.setting import Setting


def flatten(X, dtype):
    """The candidates as rows that end in a constant, and each example's offset."""
    if isinstance(X, Candidates):
        rows, offsets = X.dense(), X.offsets
    else:
        rows, offsets = np.concatenate(X), offsets_of(map(len, X))
    return np.hstack([rows, np.ones((len(rows), 1), np.float32)], dtype=dtype), offsets


def summarise(s, offsets, a, b):
    """S (K, n) and its slopes in s (K, candidates), for a > b ≥ 0."""
    firsts, sizes = offsets[:-1], np.diff(offsets)
    top = np.maximum.reduceat(s, firsts, axis=1)
    s = s - np.repeat(top, sizes, axis=1)
    if a == np.inf:
        return top, s == 0
    p = np.exp(a * s)
    Za = np.add.reduceat(p, firsts, axis=1)
    p *= np.repeat(a / (a - b) / Za, sizes, axis=1)
    if b == 0:
        return top + np.log(Za / sizes) / a, p
    q = np.exp(b * s)
    Zb = np.add.reduceat(q, firsts, axis=1)
    q *= np.repeat(b / (a - b) / Zb, sizes, axis=1)
    p -= q
    return top + np.log(Za / Zb) / (a - b), p


def numpy_objective(w, rows, offsets, truth, C, setting):
    """J and its gradient. `truth` is (K, n), one-hot."""
    S, slopes = summarise(w.reshape(len(truth), -1) @ rows.T, offsets, setting.a, setting.b)
    z = (S + 1 - truth) / setting.epsilon_y
    top = z.max(axis=0)
    e = np.exp(np.maximum(z - top, -50))  # denormal numbers would slow the product below
    Z, scale = e.sum(axis=0), C / truth.shape[1]
    loss = setting.epsilon_y * (top + np.log(Z)).sum() - (S * truth).sum()
    weights = np.repeat(scale * (e / Z - truth), np.diff(offsets), axis=1)
    weights *= slopes
    return w @ w / 2 + scale * loss, w + (weights @ rows).ravel()


def has_stalled(values, tol, C):
    return len(values) > WINDOW and is_stall(values[-1 - WINDOW], values[-1], tol, C)


def stop_when_stalled(tol, C):
    values = []

    def callback(intermediate_result):
        values.append(intermediate_result.fun)
        if has_stalled(values, tol, C):
            raise StopIteration

    return callback


class NumpyLatent(ClassifierMixin, BaseEstimator):
    def __init__(self, C=1.0, epsilon_y=0.01, epsilon_h=1.0, alpha=2.0, beta=0.5, tol=1e-4, max_iter=2000):
        self.C, self.epsilon_y, self.epsilon_h, self.alpha, self.beta = C, epsilon_y, epsilon_h, alpha, beta
        self.tol, self.max_iter = tol, max_iter

    def fit(self, X, y):
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.setting_, self.n_passes_ = Setting.of(self.epsilon_y, self.epsilon_h, self.alpha, self.beta), 0
        path = [(stage, STAGE_TOL) for stage in stages(self.setting_, convex=False)] + [(self.setting_, self.tol)]
        self.w_ = self.descend(X, np.eye(len(self.classes_))[:, codes].copy(order="C"), path)
        return self

    def descend(self, X, truth, path):
        rows, offsets = flatten(X, np.float64)
        w = np.zeros(len(truth) * rows.shape[1])
        for setting, tol in path:
            arguments, options = (rows, offsets, truth, self.C, setting), {"maxiter": self.max_iter}
            stop = stop_when_stalled(tol, self.C)
            result = minimize(numpy_objective, w, arguments, "L-BFGS-B", True, callback=stop, options=options)
            w, self.objective_ = result.x, result.fun
            self.n_passes_ += result.nfev
        return w.reshape(len(truth), -1)

    def predict(self, X):
        rows, offsets = flatten(X, np.float64)
        return self.classes_[summarise(self.w_ @ rows.T, offsets, *self.setting_[1:])[0].argmax(axis=0)]


class TorchLatent(NumpyLatent):
    def descend(self, X, truth, path):
        import torch

        torch.set_num_threads(1)
        torch.set_flush_denormal(True)
        rows, offsets = flatten(X, np.float32)
        data = torch.from_numpy(rows), torch.from_numpy(np.diff(offsets)), torch.tensor(truth, dtype=torch.float32)
        w = torch.zeros(len(truth), rows.shape[1], requires_grad=True)
        for setting, tol in path:
            optimiser = torch.optim.LBFGS([w], max_iter=1, max_eval=25, history_size=10, line_search_fn="strong_wolfe")
            values, last = [], {}

            def closure(setting=setting, last=last):
                # Each step asks again for the point that the one before ended on.
                if not last or not torch.equal(last["w"], w):
                    value = torch_objective(torch, w, *data, self.C, setting)
                    last.update(w=w.detach().clone(), value=value.detach(), grad=torch.autograd.grad(value, w)[0])
                    self.n_passes_ += 1
                w.grad = last["grad"]
                return last["value"]

            while len(values) <= self.max_iter and not has_stalled(values, tol, self.C):
                values.append(float(optimiser.step(closure)))
                if values[-2:-1] == values[-1:]:
                    break
            self.objective_ = float(closure())
        torch.set_flush_denormal(False)
        return w.detach().double().numpy()


def torch_objective(torch, w, rows, sizes, truth, C, setting):
    epsilon_y, a, b = setting
    s = w @ rows.T
    if sizes.min() == sizes.max():
        s = s.view(*truth.shape, -1)
        S = s.max(2).values if a == np.inf else (a * s).logsumexp(2)
        if a < np.inf:
            S = (S - ((b * s).logsumexp(2) if b else sizes.log())) / (a - b)
    else:
        owner = torch.repeat_interleave(sizes).expand_as(s)
        S = torch.zeros_like(truth).scatter_reduce(
            1, owner, s if a == np.inf else s.detach(), "amax", include_self=False
        )
        if a < np.inf:
            s = s - S.gather(1, owner)
            Za, Zb = (torch.zeros_like(truth).scatter_add(1, owner, (t * s).exp()) if t else sizes for t in (a, b))
            S = S + (Za / Zb).log() / (a - b)
    loss = epsilon_y * ((S + 1 - truth) / epsilon_y).logsumexp(0) - (S * truth).sum(0)
    return (w * w).sum() / 2 + C * loss.mean()
