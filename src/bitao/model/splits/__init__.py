"""The kinds of node. Each owns its side for a row, its condition and its lowering."""

from bitao.model.splits.base import Kind, Leaf, Node, WalkStep
from bitao.model.splits.cases import Case, Cases
from bitao.model.splits.plain import IsMissing, LevelSet, Line, lines_of

__all__ = ["Case", "Cases", "IsMissing", "Kind", "Leaf", "LevelSet", "Line", "Node", "WalkStep", "lines_of"]
