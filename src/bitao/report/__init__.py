"""Pictures of a model: SVG, matplotlib figures and the HTML report."""

import lazy_loader

# The names are in __init__.pyi.
# Each is imported on first use, so that drawing a tree never pays for the report's scores.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
