"""A class for each sequence, through a hidden path of states."""

from lspray.support.moved import former_names

__getattr__ = former_names(__name__)
