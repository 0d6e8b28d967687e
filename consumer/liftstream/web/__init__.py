"""The worker's HTTP server: a process of its own, so that no request can stall the stream."""
