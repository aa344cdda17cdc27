"""The hidden value picks one of an example's candidates."""
