"""`torchmatrix schema`."""

from torchmatrix.cli.output import print_json


def schema() -> None:
    """Print the JSON Schema of matrix.yaml, for editors."""
    from torchmatrix.matrix.settings import json_schema

    print_json(json_schema())
