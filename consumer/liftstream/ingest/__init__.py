"""Ingest: the bytes of one input partition in; columns, and how far time has come, out."""
