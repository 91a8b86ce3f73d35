"""Steps that install wheels into a clean venv and run their tests."""
