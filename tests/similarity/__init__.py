"""Tests of the signals, the joins and the clusters."""
