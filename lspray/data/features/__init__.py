"""From what a file holds to the numbers that a model sees."""
