"""Label, inspect and audit wheel files."""
