"""The sentences that the terminal, the pages and the service share, and the reading of a typed condition."""
