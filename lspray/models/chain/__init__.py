"""A chain of labels."""

from lspray.support.moved import former_names

__getattr__ = former_names(__name__)
