"""Converters through which skl2onnx takes our estimators, alone or at the end of a pipeline."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from bitao.compiler.onnx.blocks import Block
from bitao.compiler.onnx.export import ML_OPSET, whole_numbers
from bitao.compiler.onnx.graph import Graph
from bitao.compiler.onnx.levels import level_codes
from bitao.compiler.program import Program
from bitao.errors import BitaoError
from bitao.model.schema import UNSEEN, Feature

_LEAST_OPSET = 13
_CLASSIFIER_OPTIONS = {
    "zipmap": [True, False, "columns"],
    "nocl": [True, False],
    "output_class_labels": [False, True],
}


def register_skl2onnx() -> None:
    """Let `skl2onnx.to_onnx` convert bitao's estimators, with its usual inputs, outputs and options."""
    try:
        from skl2onnx import update_registered_converter
    except ImportError:
        raise BitaoError("skl2onnx is not installed: pip install 'bitao[skl2onnx]'") from None
    # A converter reads only an estimator's `model_`, so it needs nothing of the trainer but the classes.
    public = import_module("bitao")
    for name in public.__all__:
        if hasattr(estimator := getattr(public, name), "fit"):
            options = {"decision_leaf": [False, True]} if hasattr(estimator, "decision_path") else {}
            if hasattr(estimator, "predict_proba"):
                options |= _CLASSIFIER_OPTIONS  # type: ignore[arg-type]
            update_registered_converter(estimator, f"Bitao{name}", _declare, _convert, options=options)


def _declare(operator: Any) -> None:
    """As scikit-learn's own trees: `label` and `probabilities`, or `variable`, then any `decision_leaf`."""
    from skl2onnx.common import data_types as types

    model, n_rows = operator.raw_operator.model_, operator.inputs[0].get_first_dimension()
    is_double = any(isinstance(given.type, types.DoubleTensorType) for given in operator.inputs)
    for zipped in (user for user in operator.outputs[-1].operators_inputs_ if user.type == "SklearnZipMap"):
        # ONNX's ZipMap takes only single floats, though skl2onnx gives it the input's type.
        is_double, by_class = False, zipped.outputs[-1].type.element_type
        by_class.value_type = types.FloatTensorType()
    number_type = types.DoubleTensorType if is_double else types.FloatTensorType
    declared = [number_type([n_rows, len(model.classes or [0])]), types.Int64TensorType([n_rows, 1])]
    if model.classes:
        is_text = _classes(operator).dtype == object
        declared.insert(0, (types.StringTensorType if is_text else types.Int64TensorType)([n_rows]))
    for output, kind in zip(operator.outputs, declared, strict=False):
        output.set_type(kind)


def _classes(operator: Any) -> np.ndarray:
    classes = operator.raw_operator.model_.classes
    if operator.scope_inst.get_options(operator.raw_operator, {"nocl": False})["nocl"]:
        return np.arange(len(classes))
    if isinstance(classes[0], str):
        return np.array(classes, object)
    if any(label % 1 for label in classes):
        raise BitaoError("skl2onnx takes only classes that are whole numbers or text.")
    return np.array(classes, np.int64)


def _element_type(variable: Any) -> int:
    return variable.type.to_onnx_type().tensor_type.elem_type


def _convert(scope: Any, operator: Any, container: Any) -> None:
    opset = container.target_opset
    if opset < _LEAST_OPSET:
        raise BitaoError(f"bitao's estimators need a target_opset of {_LEAST_OPSET} or more, not {opset}.")
    program, graph = Program(operator.raw_operator), Graph(scope.get_unique_variable_name("bitao") + "_")
    model, columns = program.model, list(_columns(operator.inputs))
    if len(columns) != len(model.schema):
        raise BitaoError(f"The estimator has {len(model.schema)} features, and is given {len(columns)}.")
    encoded = {f: _encoded(graph, model.schema[f], *columns[f], opset) for f in model.used_indices}
    n_rows = graph("Slice", graph("Shape", operator.inputs[0].full_name), [0], [1])
    (total,) = whole_numbers(Block(graph, model.schema, encoded, n_rows), program)
    place = graph("Sub", graph("Reshape", total, [-1]), program.totals.start)

    table = model.predictions
    if table.probabilities is None:
        tables = [table.prediction[:, None]]
    else:
        tables = [_classes(operator)[table.prediction], table.probabilities]
    tables.append(np.array(program.totals)[:, None])
    for output, values in zip(operator.outputs, tables, strict=False):
        dtype = helper.tensor_dtype_to_np_dtype(_element_type(output))
        graph("Gather", values.astype(dtype), place, output=output.full_name)

    finished = graph.finish("bitao", [], [])
    for tensor in finished.initializer:
        content = numpy_helper.to_array(tensor).ravel().tolist()
        container.add_initializer(tensor.name, tensor.data_type, list(tensor.dims), content)
    for node in finished.node:
        container.add_node(
            node.op_type,
            list(node.input),
            list(node.output),
            op_domain=node.domain,
            op_version=ML_OPSET if node.domain else opset,
            name=scope.get_unique_operator_name(node.op_type),
            **{attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute},
        )


def _columns(inputs: list[Any]) -> Iterator[tuple[Any, int]]:
    """Each feature's input, and its place there. A frame gives an input for each column."""
    for given in inputs:
        if len(given.type.shape) != 2 or given.type.shape[1] is None:
            raise BitaoError(f"The input {given.full_name!r} must have the shape [rows, N], with a known N.")
        yield from ((given, place) for place in range(given.type.shape[1]))


def _encoded(graph: Graph, feature: Feature, given: Any, place: int, opset: int) -> str:
    """The `[1, N]` numbers or codes, as Python reads a column of that type."""
    kind, values = _element_type(given), graph("Gather", given.full_name, place, axis=1)
    if kind == TensorProto.STRING:
        if feature.is_numeric:
            raise BitaoError(f"The feature {feature.name!r} is a number, and is given text.")
        return graph("Unsqueeze", level_codes(graph, feature, values, opset), [0])
    values = graph("Cast", graph("Unsqueeze", values, [0]), to=TensorProto.DOUBLE)
    if not feature.is_numeric:
        return _codes_of_numbers(graph, feature, values)
    for code in feature.missing_numbers if kind == TensorProto.FLOAT else ():
        values = graph("Where", graph("Equal", values, float(np.float32(code))), np.nan, values)
    return values


def _codes_of_numbers(graph: Graph, feature: Feature, values: str) -> str:
    """For levels that come as numbers, as they do from an OrdinalEncoder."""
    numbers = feature.levels_by_number
    if not numbers:
        raise BitaoError(f"The feature {feature.name!r} has levels of text, and is given numbers.")
    # The first row matches nothing, so it is where ArgMax ends for an unseen level.
    met = graph("Equal", np.array([np.nan, *numbers])[:, None], values)
    first = graph("ArgMax", graph("Cast", met, to=TensorProto.INT32), axis=0)
    codes = graph.look_up([UNSEEN, *(feature.codes[text] for text in numbers.values())], first)
    return graph("Where", graph("Equal", values, values), codes, np.nan)
