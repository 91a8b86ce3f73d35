"""A folder or an S3 bucket behind one protocol, for an index and for the remote compiler cache."""
