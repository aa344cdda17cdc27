"""Side-by-side measurements. Each module but `harness` has a `run()` that yields rows of the one table."""
