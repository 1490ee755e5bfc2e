"""Finding a tree's splits: growth, TAO and restarts, over the kernels."""

import os
from importlib import import_module

# Our parallel loops are short, so threads that spin between them take the cores from those that have work.
# OpenMP reads its policy once, as the kernels load. Other libraries and child processes keep their own.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ["OMP_WAIT_POLICY"] = "passive"
    try:
        import_module("._kernels", __name__)
    finally:
        del os.environ["OMP_WAIT_POLICY"]
