"""From a table, whatever its format, to examples.

A reader gives a `Table` (table.py). Each of its columns gets a type, once (profile.py). The user's keys and those
types give every column its role (roles.py, defaults.py), and a later file's columns get the roles that the training
file's had (later.py). The roles turn the rows into examples (examples.py).
"""
