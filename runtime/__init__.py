"""Running a model: fast prediction, counterfactuals and the HTTP service."""

import lazy_loader

# The names are in __init__.pyi.
# Each is imported on first use, so that predicting never pays for Flask.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
