"""Key-information extraction: what a data set asks a model to find among its words."""
