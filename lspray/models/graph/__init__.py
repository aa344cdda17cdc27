"""A label for each node of any graph."""

from lspray.support.moved import former_names

__getattr__ = former_names(__name__)
