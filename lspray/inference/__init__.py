"""Factor graphs and their decoders."""
