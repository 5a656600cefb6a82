"""Tests of each signal, on the made-up pages of `scans.py`."""
