"""Charts of a model's figures."""
