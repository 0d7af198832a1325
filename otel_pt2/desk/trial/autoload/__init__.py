"""A trial puts this folder on its job's path, ahead of the bridge's own."""
