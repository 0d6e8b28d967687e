"""The monitors behind a model's statistical alerts. ``suite.Monitors`` runs them all."""
