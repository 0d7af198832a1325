"""From events to compiles, findings and OTLP: the same for a job and for its log at a desk."""
