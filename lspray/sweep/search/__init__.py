"""Choosing settings: samplers, trials, pruning, and the loop that drives them."""
