"""The plot of one decision: its rows, its test and its two sides."""
