"""Predictions as they are read (`raw`), and their mapping to a split's pages and classes."""
