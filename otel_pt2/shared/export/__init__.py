"""The destinations that the bridge builds itself: OTLP over the network, and captures."""
