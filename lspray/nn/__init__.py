"""The objective's parts in PyTorch, for scores that any network produced. Notation is in `models.setting`."""

from importlib.util import find_spec

if find_spec("torch") is None:
    raise ModuleNotFoundError("neural scores need PyTorch; install it with: pip install 'lspray[torch]'", name="torch")

from lspray.nn.chain import ChainLoss
from lspray.nn.graph import GraphLoss
from lspray.nn.pooling import entropy_pool

__all__ = ["ChainLoss", "GraphLoss", "entropy_pool"]
