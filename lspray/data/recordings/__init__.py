"""Signals that lie in a file each: WFDB records and sounds."""
