import corelib  # noqa: F401
