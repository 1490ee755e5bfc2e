"""From cells to numbers and levels."""
