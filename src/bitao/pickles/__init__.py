"""The only names of ours that a pickle of a model or an estimator holds. Never move or rename them.

They find their classes among the public names, so everything else is free to move.
"""

from importlib import import_module
from typing import Any


def public(name: str) -> Any:
    return getattr(import_module("bitao"), name)


def model(text: str) -> Any:
    """The model whose file has this text."""
    return import_module("bitao.faces").loads(text)


def estimator(name: str) -> Any:
    """The public estimator of this name, to which the pickle then gives its arguments and its model."""
    return public(name)()
