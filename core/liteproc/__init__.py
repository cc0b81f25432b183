"""A durable process runner."""
