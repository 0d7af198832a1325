"""Checks on real servers, which take too long for CI. CONTRIBUTING.md says how to run each."""
