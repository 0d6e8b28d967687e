"""The in-process runner: drives the same stages from files."""
