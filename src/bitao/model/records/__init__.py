"""The parts of a model file as typed records. Each has `of`, to write it, and `build`, to read it."""
