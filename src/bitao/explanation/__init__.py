"""Why a model predicts as it does: rules, reasons, regions and effects, and the words for them."""
