"""Order and schedule the stages. Values go back to the caller; nothing here prints."""
