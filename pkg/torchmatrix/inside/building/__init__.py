"""Steps that compile: a wheel from a project's own build, or a shell with the toolchain active."""
