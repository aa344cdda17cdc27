"""`python -m lspray`."""

from lspray.cli import main

main()
