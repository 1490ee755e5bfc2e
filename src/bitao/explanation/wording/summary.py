"""A model in a few words."""

from bitao.formatting import counted
from bitao.model.characteristics import characteristics_of
from bitao.model.ensemble import Ensemble


def size_text(model: Ensemble) -> str:
    """`12 leaves, depth 4`, `5 characteristics, 21 bins`."""
    if model.is_single_tree:
        return f"{counted(model.tree.n_leaves, 'leaf')}, depth {model.tree.max_depth}"
    n_bins = sum(len(one.bins) for one in characteristics_of(model))
    return f"{counted(len(model.trees), 'characteristic')}, {counted(n_bins, 'bin')}"


def headline(model: Ensemble) -> str:
    """`of 'status': 12 leaves, depth 4, fingerprint 3f2a9c1b7d40`."""
    return f"of {model.target.name!r}: {size_text(model)}, fingerprint {model.fingerprint[:12]}"
