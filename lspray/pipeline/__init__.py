"""Features plus estimator: one fit, and the model file. All that a worker imports."""
