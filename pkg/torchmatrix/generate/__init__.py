"""The files that are written for the user: a first matrix, Dockerfiles and CI pipelines."""
