"""Learn: closed rows in; models, estimates and statistical alerts out."""
