"""Tests of the command line, the access rule and the dashboard."""
