"""The ONNX graph's signature, metadata and standing with old runtimes."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest

from bitao import BitaoError, Model
from bitao.compiler import to_onnx
from bitao.compiler.onnx.blocks import BLOCK_ROWS
from bitao.compiler.onnx.runner import onnx_feeds
from bitao.compiler.verification.comparing import expected_outputs
from bitao.compiler.verification.exports import artefact_of
from bitao.explanation.outputs import Outputs
from bitao.model.schema import Feature, Schema
from bitao.model.tree import Tree
from support.exports import AWKWARD_SCHEMA, assert_agrees, trial_of
from support.needs import need
from support.trees import MIXED, numeric_schema, random_encoded, random_model, random_scorecard

MODELS = [
    random_model(0, 40),
    random_model(1, 0),
    random_model(2, 40, classes=None, lopsided=True),
    random_model(3, 30, AWKWARD_SCHEMA, classes=(False, True)),
    random_model(4, 8, classes=(2, 5), cases=0.5),
    random_scorecard(5),
]

# Run by a Python that finds the old onnxruntime and its NumPy first.
OLD_RUNTIME = """
import json, sys, numpy, onnxruntime
answers = []
for path, feeds in json.load(sys.stdin):
    arrays = {k: numpy.array(v, object if isinstance(v[0], str) else float) for k, v in feeds.items()}
    answers.append([a.tolist() for a in onnxruntime.InferenceSession(path).run(None, arrays)])
json.dump([onnxruntime.__version__, answers], sys.stdout)
"""


def session_of(model, **options):
    return onnxruntime.InferenceSession(to_onnx(model, **options).SerializeToString())


def signature(values):
    return [(value.name, value.type, value.shape) for value in values]


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("model", MODELS)
def test_it_passes_the_checker_with_standard_operators(model, packed):
    exported = to_onnx(model, packed=packed, rule=isinstance(model, Model), reasons=2)
    onnx.checker.check_model(exported, full_check=True)
    reads_text = not packed and any(model.schema[index].levels for index in model.used_indices)
    ir_version, standard = (9, 20) if reads_text else (8, 15)
    assert exported.ir_version == ir_version
    assert {opset.domain: opset.version for opset in exported.opset_import} == {"": standard, "ai.onnx.ml": 2}


def test_inputs_are_named_columns_whatever_the_tree_uses():
    model = random_model(0, 1)
    session = session_of(model)
    assert signature(session.get_inputs()) == [
        (feature.name, "tensor(double)" if feature.is_numeric else "tensor(string)", ["N"])
        for feature in MIXED
    ]
    assert signature(session.get_outputs()) == [
        ("leaf", "tensor(int64)", ["N"]),
        ("prediction", "tensor(string)", ["N"]),
        ("probabilities", "tensor(double)", ["N", 2]),
    ]
    assert [value.name for value in session_of(model, inputs="used").get_inputs()] == model.used_features
    assert signature(session_of(model, packed=True).get_inputs()) == [("rows", "tensor(double)", ["N", 6])]


def test_the_metadata_describes_the_model():
    model = MODELS[0]
    metadata = session_of(model).get_modelmeta().custom_metadata_map
    assert metadata["fingerprint"] == model.fingerprint
    assert json.loads(metadata["classes"]) == ["bad", "good"]
    assert json.loads(metadata["rules"]) == [rule.text for rule in model.rules()]
    job = {"name": "job", "type": "string", "levels": ["fixed", "freelance", "part time"]}
    codes = {"fixed": 0, "FIXED": 0, "Fixed": 0, "freelance": 1, "part time": 2, "": None, "?": None}
    by_fold = {text: code for text, code in codes.items() if text == text.lower()}
    assert json.loads(metadata["features"])[2] == job | {"codes": codes, "folded": by_fold}


@pytest.mark.parametrize("n_rows", [1, 2, BLOCK_ROWS, BLOCK_ROWS + 1, 3 * BLOCK_ROWS - 1, 7 * BLOCK_ROWS + 3])
def test_rows_keep_their_order_across_blocks(n_rows):
    rows = random_encoded(np.random.default_rng(n_rows), MIXED, n_rows)
    (leaves,) = session_of(MODELS[0], packed=True).run(["leaf"], {"rows": rows})
    assert leaves.tolist() == MODELS[0].tree.apply(rows).tolist()


def test_a_walk_needs_no_first_weights_where_all_are_one(reach):
    model = random_model(0, 120, numeric_schema(4), stand_ins=1.0)
    nodes = [replace(node, w1=1.0) if node.feature2 >= 0 else node for node in model.tree.nodes]
    as_trained = replace(model, trees=(Tree(nodes),))
    products = [str(to_onnx(one)).count('op_type: "Mul"') for one in (as_trained, model)]
    assert products[0] < products[1]
    assert_agrees("onnx", reach, as_trained)


def test_verify_also_runs_the_branch_for_whole_rows():
    model = random_model(0, 5, numeric_schema(3), stand_ins=1.0)
    exported = to_onnx(model)
    (choice,) = (node for node in exported.graph.node if node.op_type == "If")
    for node in onnx.helper.get_node_attr_value(choice, "then_branch").node:
        node.op_type = {"Less": "LessOrEqual", "Greater": "GreaterOrEqual"}.get(node.op_type, node.op_type)
    result = trial_of(model).run("onnx", artefact_of(exported.SerializeToString(), model, None, "onnx"))
    assert (result.status, result.note) == ("failed", "It differs on a batch without missing values.")


def test_a_column_named_like_an_output_is_refused_unless_packed(reach):
    model = random_model(0, 9, Schema((Feature("leaf"), Feature("rows"))))
    with pytest.raises(BitaoError, match=r"'leaf' cannot name an ONNX input.*packed=True"):
        to_onnx(model)
    assert_agrees("onnx-packed", reach, model)


def test_columns_may_be_named_like_the_graphs_own_values(reach):
    names = ["Age", "age", *(f"_{kind}_{number}" for kind in ("constant", "Shape") for number in range(3))]
    assert_agrees("onnx", reach, random_model(0, 20, Schema(tuple(map(Feature, names)))))


@pytest.mark.slow
def test_onnxruntime_1_18_gives_the_same_answers(tmp_path):
    folder = os.environ.get("BITAO_OLD_ONNXRUNTIME")
    need(folder, "onnxruntime 1.18 in the folder BITAO_OLD_ONNXRUNTIME")
    jobs, expected = [], []
    for model in MODELS:
        # One model's rows fill more than a block.
        sample = trial_of(model, n_random=200 if jobs else BLOCK_ROWS).sample
        outputs = Outputs(model, isinstance(model, Model), 2)
        answers = expected_outputs(outputs, sample)
        columns = [answers[name].tolist() for name in (*outputs.names[:2], *outputs.text_names)]
        if model.is_classifier:
            columns.insert(2, np.column_stack([answers[name] for name in outputs.probability_names]).tolist())
        for packed in (False, True):
            path = str(tmp_path / f"{len(jobs)}.onnx")
            exported = to_onnx(model, packed=packed, rule=isinstance(model, Model), reasons=2)
            onnx.save(exported, path)
            feeds = onnx_feeds(model, sample, packed, {e.key: e.value for e in exported.metadata_props})
            jobs.append((path, {name: a.tolist() for name, a in feeds.items()}))
            expected.append(columns)
    printed = subprocess.check_output(
        [sys.executable, "-c", OLD_RUNTIME],
        input=json.dumps(jobs).encode(),
        env=os.environ | {"PYTHONPATH": folder},
    )
    version, found = json.loads(printed)
    assert version.startswith("1.18.")
    assert found == expected
