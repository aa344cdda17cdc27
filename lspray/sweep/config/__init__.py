"""The sweep file: read, and checked as far as that can be done without its data."""
