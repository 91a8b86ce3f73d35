"""A static index of wheels: publishing to it, and choosing from it."""
