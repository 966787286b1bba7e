"""Running attempts on Dask workers. Nothing outside this package imports Dask."""
