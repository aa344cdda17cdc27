"""A sweep as a job on a cluster: what is sent, and what comes back."""
