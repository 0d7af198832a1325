"""What changed between two runs, and the rules that turn that into a gate."""
