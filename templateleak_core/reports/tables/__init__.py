"""Results as DataFrames of display text, and the paper's tables as files."""
