"""Limits well above real use, which keep one faulty producer from exhausting a worker."""

MAX_MESSAGE_BYTES = 2_000_000
MAX_MESSAGE_RECORDS = 10_000
MAX_RECORD_BYTES = 400_000  # of the fields that are read, as JSON. A row may hold two records
MAX_NESTING = 16  # of features
MAX_ARMS = 32
MAX_EXPERIMENTS = 1_000
