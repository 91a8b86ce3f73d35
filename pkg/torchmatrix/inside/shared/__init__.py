"""The requests and results of the steps, and the readers that both sides use. The host imports nothing else here."""
