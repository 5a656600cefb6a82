"""Slices, the permutation test and the verdict."""
