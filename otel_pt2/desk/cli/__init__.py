"""Arguments and exit status. Each command is a module with `add_arguments` and `execute`."""
