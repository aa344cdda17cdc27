"""What chains and graphs share: a label for each node, and its hidden states."""

from lspray.support.moved import former_names

__getattr__ = former_names(__name__)
