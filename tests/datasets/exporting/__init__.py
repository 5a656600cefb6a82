"""Tests of the formats' writers."""
