"""A file for each format; `formats` has the table of them."""
