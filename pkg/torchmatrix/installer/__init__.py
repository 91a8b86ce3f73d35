"""Put a wheel into a user's own environment, and leave their torch as it is."""
