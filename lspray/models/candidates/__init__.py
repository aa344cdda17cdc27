"""The hidden value picks one of an example's candidates."""

from lspray.support.moved import former_names

__getattr__ = former_names(__name__)
