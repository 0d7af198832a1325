"""Opens the captures and logs that a user names, for `report`, `diff` and `replay`."""
