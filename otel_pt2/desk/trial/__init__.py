"""`otel-pt2 try`: the only code that applies a fix. The bridge never imports it."""
