"""Bring a split's models together, from files and from jobs, and have them scored."""
