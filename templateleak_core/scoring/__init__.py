"""Scores by slice, their intervals, and what else could explain a gap."""
