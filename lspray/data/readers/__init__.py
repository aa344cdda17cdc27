"""A reader for each format. `lspray/data/registry.py` lists them."""
