"""A fitted model as one SQL expression, which scores rows inside a database."""
