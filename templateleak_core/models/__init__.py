"""What makes predictions: an ultralytics detector, and the lookup baseline."""
