"""Models and checks that the tests of every export share."""

import shutil
from importlib.util import find_spec

import numpy as np

from bitao.compiler.engines.databases import ENGINES
from bitao.compiler.targets import TRIALS
from bitao.compiler.verification.probes import probes, sample_of
from bitao.compiler.verification.proof import ExportTrial
from bitao.explanation.outputs import Outputs
from bitao.model.schema import Feature, Schema
from bitao.model.splits import IsMissing, Leaf, LevelSet
from bitao.model.tree import Tree
from support.needs import need
from support.trees import decoded, model_of, random_encoded

# Integer C cannot take every double, and Trino is very slow, so they have tests of their own.
TARGETS = [name for name in TRIALS | ENGINES if name not in ("c-integer", "trino")]

AWKWARD = (
    "it's",
    'say "so"',
    "back\\slash\\",
    "*/ end /*",
    "a -- b; DROP",
    "100% %s ?",
    "what??/",
    "two\nlines\r\n\tthree",
    "select",
    "доход 收入 é",
    "`tick` [x] {0}",
    "a.b",
    "source",
    " $1 :x",
)
AWKWARD_LEVELS = (*AWKWARD, "${env:HOME}", "😀", "e", "é", "E", "e ", "NULL", "\\N", "\\'", "ß", "ss")
AWKWARD_SCHEMA = Schema(
    tuple(
        Feature(name.strip(), AWKWARD_LEVELS, missing_texts=("n/a'",))
        if at % 3 == 0
        else Feature(name.strip())
        for at, name in enumerate(AWKWARD)
    )
)


def stump(feature, node, **options):
    return model_of(Schema((feature,)), Tree([node, Leaf(), Leaf()]), **options)


def leaf_for_each_level(feature):
    """Level `i` reaches leaf `i + 1`. Gaps reach leaf 0, and unseen levels the last."""
    nodes = [IsMissing(0), Leaf()]
    for code in range(len(feature.levels)):
        nodes += [LevelSet(0, levels=(code,)), Leaf()]
    return model_of(Schema((feature,)), Tree([*nodes, Leaf()]))


def trial_of(model, n_random=200, **outputs):
    """The rows that verify makes, and some random ones."""
    made = probes(model, [Outputs(model, **outputs)])
    rows = decoded(model.schema, random_encoded(np.random.default_rng(1), model.schema, n_random))
    return ExportTrial(made + sample_of(model, rows), len(made))


def server_for(target, reach):
    need(target != "c" or shutil.which("cc"), "a C compiler")
    need(
        target != "pmml" or (find_spec("jpmml_evaluator") and shutil.which("java")),
        "JPMML-Evaluator and Java",
    )
    return reach(target) if target in ENGINES else None


def assert_passed(result):
    assert result.status == "passed", "\n".join(map(str, (result.note, *result.examples)))
    assert result.rows > 0


def assert_agrees(target, reach, model, trial=None, **outputs):
    server = server_for(target, reach)
    assert_passed((trial or trial_of(model, **outputs)).fresh(target, Outputs(model, **outputs), server))
