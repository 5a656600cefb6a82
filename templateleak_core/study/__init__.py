"""Retrain a model on other splits, to show what its templates cause and not only predict."""
