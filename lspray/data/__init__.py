"""Read users' files; features; splits."""
