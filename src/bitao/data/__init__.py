"""Labelled rows, and the files, frames and databases that they come from."""
