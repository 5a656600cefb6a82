"""A synthetic data set whose templates and leak are known."""
