"""Edits that make old Python and old build scripts work. `edits.py` gathers them."""
