"""Join: assignments and outcomes in; a row for each closed window out."""
