"""Sends logs and captures over OTLP."""
