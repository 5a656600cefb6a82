"""Check the grouping against what people know: labelled pairs, known groups and corrections."""
