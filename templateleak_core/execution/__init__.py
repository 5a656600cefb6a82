"""Work that is done file by file: in local processes, or on a Dask cluster."""
