"""A label for each node of any graph."""
