"""Turns the hooks of a running PyTorch into events."""
