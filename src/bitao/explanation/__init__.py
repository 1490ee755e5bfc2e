"""Why a model answers as it does: rules, reasons, regions and effects, and the words for them."""
