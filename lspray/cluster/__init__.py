"""All use of Ray."""
