"""Tests of each format's reader."""
