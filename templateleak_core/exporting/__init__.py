"""Write a data set again, under new splits."""
