"""Tests of `templateleak_core.leakage`."""
