"""Shows how the topics would be read, and what looks wrong with that. It writes nothing."""
