"""Terms and a batch of rows, turned into numeric columns and category codes."""
