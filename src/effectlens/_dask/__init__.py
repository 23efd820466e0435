"""Everything that runs on Dask. `_api` chooses it when X is a Dask frame."""
