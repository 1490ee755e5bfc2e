"""The model file: writing it, checking it, and its fingerprint."""
