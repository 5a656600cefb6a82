"""From a path to a Dataset: the steps that all formats share."""
