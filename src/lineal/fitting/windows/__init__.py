"""A fit to the window of rows that ends at each row."""
