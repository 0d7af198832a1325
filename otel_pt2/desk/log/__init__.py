"""Turns a `TORCH_TRACE` log into the events that the live source makes, streaming."""
