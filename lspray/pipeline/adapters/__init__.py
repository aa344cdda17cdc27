"""A file for each family of estimators, which makes them meet the `Model` protocol."""
