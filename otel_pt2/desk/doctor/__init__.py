"""The checks of `otel-pt2 doctor`: why telemetry does not arrive."""
