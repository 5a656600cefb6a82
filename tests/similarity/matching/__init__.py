"""Tests of the joins, mostly against brute force or scipy."""
