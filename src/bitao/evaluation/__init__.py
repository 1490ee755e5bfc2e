"""How well a model does on rows, and how sure that is."""
