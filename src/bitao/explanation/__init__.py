"""Why a model predicts as it does: rules, reasons, regions and effects, and the words for them."""

import lazy_loader

# The names in __init__.pyi serve `faces`. Each is imported on first use, so that predicting pays for none.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
