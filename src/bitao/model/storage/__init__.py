"""The model file: opening it, saving it, and its JSON Schema. Its parts are in `records`."""
