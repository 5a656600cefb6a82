"""The former home of the labels' CSV functions, kept until their importers name `labels`."""

from templateleak_core.leakage.review.labels import import_labels, label_table

__all__ = ["import_labels", "label_table"]
