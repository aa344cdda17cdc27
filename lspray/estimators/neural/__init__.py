"""Estimators whose scores come from a network. `arguments` and `inputs` do not import PyTorch."""
