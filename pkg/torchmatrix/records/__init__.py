"""The files beside each wheel in dist/<id>/<package>/."""
