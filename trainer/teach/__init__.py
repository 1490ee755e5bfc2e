"""Learning from a stronger model's predictions."""
