"""What chains and graphs share: a label for each node, and its hidden states."""
