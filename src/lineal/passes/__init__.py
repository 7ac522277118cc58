"""Goes over the usable rows of some data, in this process or on a Dask cluster."""
