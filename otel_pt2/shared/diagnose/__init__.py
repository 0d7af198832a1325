"""Finished compiles in, findings out. The same code runs in a job and on a capture or a log."""
