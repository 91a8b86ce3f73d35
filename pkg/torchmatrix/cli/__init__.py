"""Arguments, and all printing. A command imports what it needs when it runs, so that each starts fast."""
