"""Candidates read where they lie, in memory or on disk, by passes that many fits share."""
