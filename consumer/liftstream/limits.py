"""Limits well above real use, which keep one faulty producer from exhausting a worker."""

MAX_RECORD_BYTES = 500_000
MAX_ARMS = 32
MAX_EXPERIMENTS = 1_000
