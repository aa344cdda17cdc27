"""Bags that lie in a file each, and need not fit in memory."""
