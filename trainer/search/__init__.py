"""Finding a tree's splits: growth, TAO and restarts, over the kernels."""
