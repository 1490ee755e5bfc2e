"""Data in, model out. Python steers; the Cython kernels own the loops over rows."""

import lazy_loader

# The names are in __init__.pyi.
# Each is imported on first use, so that refitting and editing never pay for scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
