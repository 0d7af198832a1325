"""Turns compiles into spans, log records and metrics, through the OpenTelemetry API."""
