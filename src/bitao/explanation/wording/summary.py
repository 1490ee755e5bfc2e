"""A model in a few words."""

from bitao.formatting import counted
from bitao.model.ensemble import Ensemble


def size_text(model: Ensemble) -> str:
    """`12 leaves, depth 4`, `9 conditions in 5 trees`."""
    if model.is_single_tree:
        return f"{counted(model.tree.n_leaves, 'leaf')}, depth {model.tree.max_depth}"
    return f"{counted(model.n_splits, 'condition')} in {counted(len(model.trees), 'tree')}"


def headline(model: Ensemble) -> str:
    """`of 'status': 12 leaves, depth 4, fingerprint 3f2a9c1b7d40`."""
    return f"of {model.target.name!r}: {size_text(model)}, fingerprint {model.fingerprint[:12]}"
