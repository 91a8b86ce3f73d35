"""Files on disk: atomic writes, hashes, versioned JSON, TOML, archives and trees of sources."""
