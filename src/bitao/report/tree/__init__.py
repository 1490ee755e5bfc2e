"""Pictures of a tree and of its decisions."""
