"""The rows of a SQL query, in batches."""
