"""The plot of one decision: its rows, its split and its two sides."""
