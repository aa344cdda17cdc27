"""Choosing settings: samplers, trials, pruning, and the loop that drives them."""

from lspray.support.moved import former_names

__getattr__ = former_names(__name__)
