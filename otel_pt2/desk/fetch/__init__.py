"""Brings a run back from Jaeger or Tempo."""
