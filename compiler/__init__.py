"""A model as ONNX, C or SQL, and the proof that each reaches the same leaf."""

import lazy_loader

# The names are in __init__.pyi.
# Each is imported on first use, so that writing SQL never pays for onnx.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
