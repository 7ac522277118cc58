"""Plans the passes over the data, and runs them here or on a Dask cluster."""
