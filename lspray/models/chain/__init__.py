"""A chain of labels."""
