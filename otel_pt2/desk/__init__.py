"""The `otel-pt2` command. Only a job under `otel-pt2 try` loads any of it: `trial/inside`."""
