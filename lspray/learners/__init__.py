"""Move w to lower the objective."""
