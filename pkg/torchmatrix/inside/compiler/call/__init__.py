"""Parse a compiler's command line."""
