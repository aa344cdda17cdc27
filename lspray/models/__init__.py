"""Turn x and w into scores and gradients."""
