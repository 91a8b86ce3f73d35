"""Sending a build's compiler steps to a Dask cluster."""
