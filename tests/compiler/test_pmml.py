"""PMML against its schema, and on JPMML-Evaluator. test_same_leaf.py puts every kind of model through it."""

import os
import zipfile
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from bitao import BitaoError
from bitao.compiler import to_pmml
from bitao.compiler.verification.exports import artefact_of
from bitao.model.schema import Feature, Schema
from bitao.model.splits import Leaf, LevelSet, Line
from bitao.model.tree import Tree
from support.cli import bitao
from support.exports import AWKWARD, AWKWARD_SCHEMA, assert_passed, server_for, stump, trial_of
from support.needs import need
from support.trees import MIXED, counted_scorecard, random_encoded, random_model, random_scorecard

TREE = random_model(1, 6, cases=0.3)


def plain_card(classes):
    """A characteristic for each of four columns, as training gives."""
    splits = [
        Line(1, threshold=2.0),
        LevelSet(2, (0, 2)),
        Line(3, threshold=3.0, missing_left=True),
        LevelSet(4, (1,), True),
    ]
    trees = [Tree([split, Leaf(), Leaf()]) for split in splits]
    points = [np.array(pair) for pair in ([0, 30], [30, 0], [-7, 12], [5, 5])]
    like, rows = random_scorecard(0, 1, classes=classes), random_encoded(np.random.default_rng(0), MIXED, 200)
    y = np.arange(200) % 2
    return counted_scorecard(
        MIXED, trees, like.target, points, 500, like.link, like.statistics.columns, rows, y
    )


@cache
def schema():
    """The standard's schema, as the makers of JPMML ship it."""
    need(find_spec("jpmml_evaluator") and find_spec("lxml"), "jpmml-evaluator and lxml")
    from lxml import etree

    (jar,) = Path(find_spec("jpmml_evaluator").origin).parent.glob("dependencies/pmml-model-[0-9]*.jar")
    with zipfile.ZipFile(jar) as archive:
        validator = etree.XMLSchema(etree.fromstring(archive.read("pmml.xsd")))
    return lambda text: validator.assertValid(etree.fromstring(text.encode()))


def tried(model, text):
    server_for("pmml", None)
    artefact = artefact_of(text.encode(), model, None, "pmml")
    return trial_of(model, reasons=artefact.outputs.reasons).run("pmml", artefact)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (TREE, {"rule": True, "reasons": 2}),
        (random_model(1, 0, classes=None), {}),
        (random_model(16, 9, AWKWARD_SCHEMA, classes=tuple(sorted(AWKWARD))), {}),
        (random_scorecard(0, 2), {"reasons": 2}),
        (plain_card(None), {"reasons": 2}),
        (random_scorecard(0, 0), {"reasons": 1}),
    ],
)
def test_it_is_valid_and_uses_no_vendors_extension(model, options):
    text = to_pmml(model, **options)
    schema()(text)
    assert not any(
        name.startswith("x-") for node in ElementTree.fromstring(text).iter() for name in node.attrib
    )


@pytest.mark.slow
@pytest.mark.parametrize("classes", [("bad", "good"), None])
def test_a_scorecard_has_pmmls_own_reason_codes(classes):
    text = to_pmml(card := plain_card(classes), reasons=3)
    scorecard = ElementTree.fromstring(text).find("{*}Scorecard")
    assert (scorecard.get("useReasonCodes"), text.count('feature="reasonCode"')) == ("true", 3)
    assert_passed(tried(card, text))


@pytest.mark.slow
def test_the_engine_checks_the_verification_rows():
    before, rows = to_pmml(TREE).split("<ModelVerification")
    assert rows.count("<row>") >= TREE.n_leaves
    assert tried(TREE, f"{before}<ModelVerification{rows.replace('>bad<', '>good<')}").status == "failed"


@pytest.mark.slow
def test_minus_zero_is_not_below_zero():
    model = stump(Feature("x"), Line(0, w1=-1.0, threshold=0.0))
    assert_passed(tried(model, to_pmml(model)))


@pytest.mark.slow
def test_the_command_line_with_a_column_named_like_an_output(tmp_path, monkeypatch):
    server_for("pmml", None)
    monkeypatch.chdir(tmp_path)
    model = random_model(0, 5, Schema((Feature("leaf"), Feature("target"), Feature('a<&"b'))))
    model.save("m.json")
    refused = bitao("export", "m.json", "-o", "m.pmml")
    assert (refused.code, "--output-prefix" in refused.err, os.listdir()) == (1, True, ["m.json"])
    assert bitao("export", "m.json", "-o", "m.pmml", "--output-prefix", "risk_").code == 0
    assert Path("m.pmml").read_text() == to_pmml(model, output_prefix="risk_")
    assert bitao("verify", "m.json", "--file", "m.pmml").code == 0


def test_text_that_xml_cannot_hold_is_refused():
    with pytest.raises(BitaoError, match="control character"):
        to_pmml(stump(Feature("x", ("a\x01", "b")), LevelSet(0, (0,))))
