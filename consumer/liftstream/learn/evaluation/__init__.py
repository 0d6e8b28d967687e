"""Judges the scores on rows that they had not seen, and knows where an arm has no data."""
