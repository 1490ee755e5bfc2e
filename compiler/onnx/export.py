"""A model as an ONNX graph: encode the inputs, find the leaf or the points, and look up the predictions.

onnxruntime's tree operators hold one feature a node, so the graph is made of standard operators.
"""

import json
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, TensorProto, ValueInfoProto, helper
from onnx.helper import make_tensor_value_info as declare

from bitao.compiler.lowering import condition_of
from bitao.compiler.onnx.blocks import Block, Inputs, blockwise
from bitao.compiler.onnx.graph import Graph
from bitao.compiler.onnx.levels import REGEX_OPSET, level_codes
from bitao.compiler.onnx.reasons import ranked_wordings
from bitao.compiler.onnx.walk import direct_splits, leaf_value
from bitao.compiler.program import Program
from bitao.compiler.spellings import level_tables
from bitao.compiler.stamp import MARK
from bitao.errors import BitaoError, Option
from bitao.explanation.outputs import Outputs
from bitao.explanation.reasons import ReasonCodes
from bitao.explanation.wording.labels import Labels
from bitao.model.conditions import stand_ins_of
from bitao.model.schema import Feature
from bitao.version import __version__

OPSET, ML_OPSET = 15, 2
PACKED_INPUT = "rows"

DOUBLE, INT64, STRING = TensorProto.DOUBLE, TensorProto.INT64, TensorProto.STRING


def to_onnx(
    model: Any,
    *,
    inputs: Literal["all", "used"] = "all",
    packed: bool = False,
    rule: bool = False,
    reasons: int = 0,
    reason_codes: ReasonCodes | None = None,
    labels: Labels | None = None,
    contributions: bool = False,
) -> ModelProto:
    """A graph with an `[N]` input for each feature, or for those that the model uses.

    `packed` takes one `[N, D]` matrix of numbers and level codes instead, named `rows`.
    """
    if inputs not in ("all", "used"):
        raise BitaoError(f"inputs must be 'all' or 'used', not {inputs!r}.")
    if packed and inputs == "used":
        raise BitaoError("A packed matrix always holds all features, so it cannot hold only the used ones.")
    program = Program(model, rule, reasons, reason_codes, labels, contributions)
    model, outputs = program.model, program.outputs
    prefix = "_"
    while any(name.startswith(prefix) for name in model.schema.names):
        prefix += "_"
    graph = Graph(prefix)

    reads_text = not packed and not all(model.schema[index].is_numeric for index in model.used_indices)
    opset = REGEX_OPSET if reads_text else OPSET
    encoded: Inputs
    if packed:
        declared, encoded = [declare(PACKED_INPUT, DOUBLE, ["N", len(model.schema)])], PACKED_INPUT
    else:
        declared = _named_inputs(outputs, inputs)
        encoded = {
            index: encoded_column(graph, model.schema[index], model.schema.names[index], opset)
            for index in model.used_indices
        }
    n_rows = graph("Shape", declared[0].name, end=1)
    if packed or program.ranking or any(direct_splits(walk) < walk.n_splits for walk in program.walks):
        total, *numbers = blockwise(
            graph, model.schema, encoded, n_rows, lambda block: _numbers(block, program)
        )
    else:
        # Splits on columns keep little in memory, and cutting blocks would cost a third as much again.
        total, *numbers = _numbers(Block(graph, model.schema, encoded, n_rows), program)
    results = _predictions(graph, program, graph("Reshape", total, [-1], output=outputs.key_name), numbers)

    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("ai.onnx.ml", ML_OPSET)]
    exported = helper.make_model(
        graph.finish("bitao", declared, results),
        ir_version=helper.find_min_ir_version_for(opsets),
        opset_imports=opsets,
        producer_name="bitao",
        producer_version=__version__,
    )
    stamped = program.stamp("onnx", inputs=inputs, packed=packed)
    helper.set_model_props(exported, {MARK: stamped, **_metadata(outputs)})
    return exported


def _named_inputs(outputs: Outputs, inputs: str) -> list[ValueInfoProto]:
    model = outputs.model
    # Even a tree that has no split needs one input, to count the rows.
    indices = range(len(model.schema)) if inputs == "all" else model.used_indices or (0,)
    features = [model.schema[index] for index in indices]
    taken = {"", outputs.key_name, "prediction", *outputs.text_names, *outputs.contribution_names}
    if model.is_classifier:
        taken.add("probabilities")
    for feature in features:
        if feature.name in taken:
            raise BitaoError(
                f"The column {feature.name!r} cannot name an ONNX input: the name is empty or an output's. "
                "Rename the column, or export one matrix with ",
                Option("packed", True),
                ".",
            )
    return [declare(feature.name, DOUBLE if feature.is_numeric else STRING, ["N"]) for feature in features]


def encoded_column(graph: Graph, feature: Feature, values: str, opset: int) -> str:
    """The `[1, N]` numbers or codes, from `[N]` doubles or texts."""
    return graph(
        "Unsqueeze", values if feature.is_numeric else level_codes(graph, feature, values, opset), [0]
    )


def stood_for(program: Program) -> set[int]:
    """The features whose missing values the graph replaces."""
    steps = (step for walk in program.walks for step in walk.steps)
    return {feature for step in steps for feature in stand_ins_of(condition_of(step))}


def _numbers(block: Block, program: Program) -> list[str]:
    """The total, the wording of each reason, and any contributions."""
    return block.sparing_stand_ins(stood_for(program), lambda own: whole_numbers(own, program))


def whole_numbers(block: Block, program: Program) -> list[str]:
    values = [[program.base + own for own in program.leaf_values[0]], *program.leaf_values[1:]]
    total = block.graph.reduce(
        "Add", [leaf_value(block, *tree) for tree in zip(program.walks, values, strict=True)]
    )
    parts = []
    if program.outputs.contribution_names:
        parts = [leaf_value(block, *tree) for tree in zip(program.walks, program.leaf_values, strict=True)]
    if not program.ranking:
        return [total, *parts]
    sizes = [tree.n_leaves for tree in program.trees]
    leaves = [leaf_value(block, walk, range(size)) for walk, size in zip(program.walks, sizes, strict=True)]
    return [total, *ranked_wordings(block, program.ranking, leaves, sizes), *parts]


def _predictions(graph: Graph, program: Program, total: str, numbers: list[str]) -> list[ValueInfoProto]:
    model, outputs = program.model, program.outputs
    wordings, parts = numbers[: outputs.reasons], numbers[outputs.reasons :]
    place = graph("Sub", total, program.totals.start) if program.totals.start else total
    labels = np.array(model.predicted_labels, object if outputs.prediction_type == "text" else None)
    tables: dict[str, tuple[NDArray[Any], str]] = {"prediction": (labels, place)}
    if model.predictions.probabilities is not None:
        tables["probabilities"] = model.predictions.probabilities, place
    if outputs.rule:
        tables["rule"] = np.array(outputs.rule_texts, object), place
    if program.ranking:
        texts = np.array(program.ranking.texts, object)
        tables |= {name: (texts, own) for name, own in zip(outputs.reason_names, wordings, strict=True)}
    declared = [declare(total, INT64, ["N"])] + [
        declare(
            graph("GatherElements" if table.ndim == 1 else "Gather", table, places, output=name),
            helper.np_dtype_to_tensor_dtype(table.dtype),
            ["N", *table.shape[1:]],
        )
        for name, (table, places) in tables.items()
    ]
    for name, part in zip(outputs.contribution_names, parts, strict=True):
        declared.append(declare(graph("Reshape", part, [-1], output=name), INT64, ["N"]))
    return declared


def _metadata(outputs: Outputs) -> dict[str, str]:
    model = outputs.model
    features = [_described(feature) for feature in model.schema]
    described = {"features": features, "classes": model.classes, "rules": outputs.rule_texts}
    as_json = {key: json.dumps(value, ensure_ascii=False) for key, value in described.items()}
    return {"fingerprint": model.fingerprint, "target": model.target.name, **as_json}


def _described(feature: Feature) -> dict[str, Any]:
    if feature.is_numeric:
        return {"name": feature.name, "type": "double"}
    codes, by_fold = (
        {text: None if np.isnan(code) else int(code) for text, code in table.items()}
        for table in (feature.codes, level_tables(feature).by_fold)
    )
    return {
        "name": feature.name,
        "type": "string",
        "levels": feature.levels,
        "codes": codes,
        "folded": by_fold,
    }
