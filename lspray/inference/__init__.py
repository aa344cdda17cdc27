"""Factor graphs and their decoders: `solve` finds the labelling y with the highest score Σ_r f_r(y_r)."""

from lspray.inference.graph import FactorGraph, grid_edges
from lspray.inference.methods import METHODS, solve
from lspray.inference.result import Result
from lspray.inference.uai import read_uai

__all__ = ["METHODS", "FactorGraph", "Result", "grid_edges", "read_uai", "solve"]
