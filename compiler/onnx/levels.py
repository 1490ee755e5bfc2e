"""From a column of text to the codes of its levels."""

import re

import numpy as np
from onnx import TensorProto

from bitao.compiler.onnx.graph import Graph
from bitao.compiler.spellings import level_tables
from bitao.model.schema import UNSEEN, Feature

# The first with RegexFullMatch, the one standard operator that can pass over outer spaces.
REGEX_OPSET = 20
# RE2 refuses a pattern that compiles to more than a few megabytes.
_TEXTS_IN_A_PATTERN = 1000


def level_codes(graph: Graph, feature: Feature, texts: str, opset: int) -> str:
    """The `[N]` codes, as doubles. Below `REGEX_OPSET`, only the commonest slips can be known."""
    known = feature.codes if opset >= REGEX_OPSET else _with_common_slips(feature)
    table = {"keys_strings": list(known), "values_floats": list(known.values())}
    codes = graph("LabelEncoder", texts, output=None, domain="ai.onnx.ml", default_float=UNSEEN, **table)
    codes = graph("Cast", codes, to=TensorProto.DOUBLE)
    if opset < REGEX_OPSET:
        return codes
    # Patterns are slow beside a hash table, so they see only the rows that it did not know.
    rows = graph("Reshape", graph("NonZero", graph("Equal", codes, UNSEEN)), [-1])
    return graph("ScatterElements", codes, rows, _folded_codes(graph, feature, graph("Gather", texts, rows)))


def _folded_codes(graph: Graph, feature: Feature, texts: str) -> str:
    """Codes are numbered from 1, and a pattern for each bit matches the texts whose number has that bit."""
    n_levels = len(feature.levels or ())
    numbers = {
        key: n_levels + 1 if code != code else int(code) + 1
        for key, code in level_tables(feature).by_fold.items()
    }
    terms = []
    for bit in range((n_levels + 1).bit_length()):
        keys = [re.escape(key) for key, number in numbers.items() if number >> bit & 1]
        groups = (
            "|".join(keys[at : at + _TEXTS_IN_A_PATTERN]) for at in range(0, len(keys), _TEXTS_IN_A_PATTERN)
        )
        if met := [graph("RegexFullMatch", texts, pattern=f"(?i) *(?:{group}) *") for group in groups]:
            terms.append(graph("Mul", graph("Cast", graph.reduce("Or", met), to=TensorProto.INT64), 1 << bit))
    return graph("Gather", np.array([UNSEEN, *range(n_levels), np.nan]), graph.reduce("Add", terms))


def _with_common_slips(feature: Feature) -> dict[str, float]:
    slips = {
        padded: code
        for key, code in level_tables(feature).by_fold.items()
        for cased in (key, key.upper(), key.capitalize(), key.title())
        for padded in (cased, f" {cased}", f"{cased} ", f" {cased} ")
        if cased.casefold() == key.casefold()
    }
    return slips | feature.codes
