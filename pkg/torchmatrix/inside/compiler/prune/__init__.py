"""Take out of preprocessed text the library declarations that a source cannot reach."""
