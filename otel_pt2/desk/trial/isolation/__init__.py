"""Keeps a run from changing the machine: Linux's namespaces, and an overlay on each file system."""
