"""Bivariate decision trees: train one, read it as rules, and run it anywhere with the same answer."""

import lazy_loader

from bitao.pickles import released as _released

# The names are in __init__.pyi.
# Each is imported on first use, so that loading a model never pays for scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

_released.install()
