"""The templateleak command."""
