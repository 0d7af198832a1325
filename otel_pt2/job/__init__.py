"""What runs only inside a job: the hooks, the bridge's thread, and its start and end.

A job loads this package and `shared`, and nothing of `desk`.
"""
