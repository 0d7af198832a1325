"""A run, and its summary as data and as text, for `report` and for `otel_pt2.summary()`."""
