"""People's files in, typed columns out.

`formats` finds the table in a file, and `typing` judges its cells. `training` then decides what each
column is, with `large` to draw a sample of more than fits, while `scoring` asks the model.
The names in __init__.pyi serve the command line and the service. None is public.
"""

import lazy_loader

# Each is imported on first use, so that scoring never pays for what types a table.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
