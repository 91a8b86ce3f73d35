"""Read-only diagnosis of logs, machines and installed extensions."""
