"""Set-similarity joins that signals share."""
