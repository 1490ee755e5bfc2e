"""That verify looks in the right places, and that it can fail."""

import itertools
import math
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import duckdb
import numpy as np
import onnx
import pytest

from bitao import BitaoError
from bitao.compiler import to_c, to_onnx, to_sql, verify
from bitao.compiler.engines.url import DatabaseUrl
from bitao.compiler.verification.exports import artefact_of, export
from bitao.compiler.verification.probes import probes
from bitao.explanation.outputs import Outputs
from bitao.explanation.regions import Regions
from bitao.model.links import LeafLink
from bitao.model.schema import Feature, Schema
from bitao.model.splits import Leaf, LevelSet, Line, lines_of
from bitao.model.target import Predictions
from bitao.model.tree import Tree
from support.exports import TARGETS, assert_passed, server_for, stump, trial_of
from support.needs import need
from support.servers import PASSWORD, absent, free_port
from support.trees import (
    MIXED,
    decoded,
    model_of,
    numeric_schema,
    random_encoded,
    random_model,
    random_scorecard,
)

LINE = Line(1, 0, 1.0, -0.42, 12.505)
LEVELS = LevelSet(2, levels=(0,), missing_left=True)
MODEL = model_of(MIXED, Tree([LEVELS, LINE, Leaf(), Leaf(), Leaf()]))


def with_node(model, index, **changes):
    nodes = list(model.tree.nodes)
    nodes[index] = replace(nodes[index], **changes)
    return replace(model, trees=(Tree(nodes),))


def with_feature(index, **changes):
    features = list(MIXED)
    features[index] = replace(features[index], **changes)
    return replace(MODEL, schema=Schema(tuple(features)))


# What an exporter with a fault would write: the export of a slightly different model. With the node at fault.
SABOTAGE = {
    "threshold up": (with_node(MODEL, 1, threshold=math.nextafter(LINE.threshold, 99)), 1),
    "threshold down": (with_node(MODEL, 1, threshold=math.nextafter(LINE.threshold, 0)), 1),
    "weight": (with_node(MODEL, 1, w2=math.nextafter(LINE.w2, 0)), 1),
    "gaps at a line": (with_node(MODEL, 1, missing_left=True), 1),
    "gaps at a set": (with_node(MODEL, 0, missing_left=False), 0),
    "missing code": (with_feature(0, missing_numbers=()), 1),
    "spelling": (with_feature(2, spellings=(("FIXED",), ("Fixed",), ())), 0),
}


def forged(target, wrong, outputs):
    """An export of `wrong` that claims to be of the right model."""
    content = export(target, replace(outputs, model=wrong)).content
    content = content.replace(wrong.fingerprint.encode(), outputs.model.fingerprint.encode())
    return artefact_of(content, outputs.model, outputs.reason_codes, target)


@pytest.mark.parametrize("fault", SABOTAGE)
@pytest.mark.parametrize("target", TARGETS)
def test_a_sabotaged_export_fails_at_the_right_node(target, fault, reach):
    wrong, node = SABOTAGE[fault]
    result = trial_of(MODEL, n_random=0).run(
        target, forged(target, wrong, Outputs(MODEL)), server_for(target, reach)
    )
    assert (result.status, result.examples[0].output, result.examples[0].node) == ("failed", "leaf", node)


@pytest.mark.parametrize("seed", range(12))
def test_made_rows_notice_any_slip_in_a_test_by_cases(seed):
    model = random_model(seed, 1, cases=1.0)
    node, made = model.tree.nodes[0], probes(model).encoded
    edges = [
        v for line in lines_of(node) for v in (line.threshold, math.nextafter(line.threshold, -math.inf))
    ]
    every = np.zeros(((len(edges) + 6) ** 2, len(MIXED)))
    values = [
        [*edges, *range(-2, 3), np.nan] if MIXED[f].is_numeric else [*range(-1, len(MIXED[f].levels)), np.nan]
        for f in node.features
    ]
    pairs = list(itertools.product(*values))
    every[: len(pairs), node.features] = pairs

    def slips(test):
        if test and MIXED[test.feature1].is_numeric:
            yield from (
                replace(test, threshold=math.nextafter(test.threshold, to))
                for to in (-99, 99)
                if 0 < abs(test.threshold) < math.inf
            )
        elif test:
            yield from (
                replace(test, levels=tuple({*test.levels} ^ {code}))
                for code in range(len(MIXED[test.feature1].levels))
            )

    wrong = [replace(node, missing_left=not node.missing_left)]
    for at, (when, test) in enumerate(node.cases):
        for case in [*((slip, test) for slip in slips(when)), *((when, slip) for slip in slips(test))]:
            wrong.append(replace(node, cases=(*node.cases[:at], case, *node.cases[at + 1 :])))
    for other in wrong:
        if (other.goes_left(every) != node.goes_left(every)).any():
            assert (other.goes_left(made) != node.goes_left(made)).any(), other


def test_a_scorecard_with_a_slip_fails_at_the_right_tree():
    card = random_scorecard(0, 3)
    tree = Tree([LINE, Leaf(), Leaf()])
    right = replace(
        card, trees=(*card.trees[:2], tree), leaf_values=(*card.leaf_values[:2], np.array([0, 500]))
    )
    slipped = Tree([replace(LINE, threshold=math.nextafter(LINE.threshold, 99)), Leaf(), Leaf()])
    wrong = replace(right, trees=(*card.trees[:2], slipped))
    (first, *_) = trial_of(right).run("sqlite", forged("sqlite", wrong, Outputs(right))).examples
    assert (first.output, first.tree, first.node, first.found - first.expected) == ("points", 2, 0, -500)


def test_a_slip_in_the_gate_of_a_reason_fails(tmp_path):
    codes = {"debt": "Debt", "income": "Income"}
    source = to_sql(MODEL, reasons=3, reason_codes=codes)
    slipped, count = re.subn(r'(WHEN \(?"(?:debt|income)") >= ', r"\1 > ", source)
    (tmp_path / "m.sql").write_text(slipped)
    (result,) = verify(MODEL, files=[tmp_path / "m.sql"], reason_codes=codes).results
    assert count
    assert result.examples[0].output.startswith("reason_")


@pytest.mark.parametrize("target", TARGETS[:5])
def test_a_wrong_answer_at_the_right_leaf_fails(target, reach):
    trial, server = trial_of(MODEL), server_for(target, reach)
    prediction, probabilities = MODEL.predictions.prediction, MODEL.predictions.probabilities
    for leaves, output in (
        (Predictions(prediction, np.nextafter(probabilities, [0, 1])), "p_bad"),
        (Predictions(1 - prediction, probabilities), "prediction"),
    ):
        result = trial.run(
            target, forged(target, replace(MODEL, link=LeafLink(leaves)), Outputs(MODEL)), server
        )
        assert (result.status, result.examples[0].output) == ("failed", output)
    model = random_model(5, 40)
    reworded = export(target, Outputs(model, reasons=1)).content.replace(b"not supplied", b"not suppliet")
    result = trial_of(model).run(target, artefact_of(reworded, model, None, target), server)
    assert (result.status, result.examples[0].output) == ("failed", "reason_1")


def test_a_fault_in_only_the_batch_function_of_c_fails(tmp_path, reach):
    server_for("c", reach)
    (tmp_path / "m.c").write_text(to_c(MODEL).replace("-0.42, 12.505,", "-0.42, 12.505000000000003,"))
    assert verify(MODEL, files=[tmp_path / "m.c"]).results[0].examples[0].output == "leaf in a batch"


@pytest.mark.parametrize("seed", range(6))
def test_made_rows_reach_every_leaf_that_any_row_can(seed):
    model = random_model(seed, 60, lopsided=seed == 0)
    regions = Regions(model.tree, model.schema)
    possible = [
        leaf
        for leaf, node in enumerate(model.tree.leaf_nodes.tolist())
        if not regions.region(node).is_empty()
    ]
    reached = np.unique(model.tree.apply(probes(model).encoded)).tolist()
    assert reached == possible
    assert set(model.tree.apply(random_encoded(np.random.default_rng(0), MIXED, 20_000, 0.3))) <= set(reached)


@pytest.mark.parametrize("seed", range(3))
def test_made_rows_notice_a_small_change_to_any_node_that_matters(seed):
    model = random_model(seed, 40, numeric_schema(6), missing_nodes=False)
    made = probes(model).encoded
    many = random_encoded(np.random.default_rng(0), model.schema, 20_000)

    def differs(rows, index, **changes):
        node = model.tree.nodes[index]
        turned = rows[replace(node, **changes).goes_left(rows) != node.goes_left(rows)]
        return (with_node(model, index, **changes).tree.apply(turned) != model.tree.apply(turned)).any()

    for index in model.tree.decision_nodes:
        node = model.tree.nodes[index]
        if differs(many, index, missing_left=not node.missing_left):
            assert differs(made, index, missing_left=not node.missing_left)
        for sign in (1, -1):
            if differs(many, index, threshold=node.threshold + sign * 0.05):
                assert differs(made, index, threshold=node.threshold + sign * 1e-13)


def test_the_outcome_names_what_ran():
    rows = decoded(MIXED, random_encoded(np.random.default_rng(0), MIXED, 30))
    found = verify(MODEL, rows, targets=["onnx", "sqlite"])
    assert (found.passed, found.data_rows, found.unreached_leaves) == (True, 30, ())
    assert re.search(
        rf"sqlite +SQLite {sqlite3.sqlite_version} +{found.made_rows + 30} +0  passed", str(found)
    )


def test_a_target_that_cannot_run_is_never_passed(monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    found = verify(MODEL)
    assert [result.target for result in found.results if result.status != "passed"] == ["c"]
    assert found.passed
    assert str(found).endswith("Not run: c.")
    assert not verify(MODEL, targets=["c", "sqlite"]).passed


def test_raw_text_that_only_the_reader_would_mend_shows_with_its_row():
    mended = {"job": ["fixed", "freelance"], "income": [1, 2], "debt": [3, 4]}
    found = verify(MODEL, mended, raw=mended | {"job": ["fixed", "freelance."]}, targets=["sqlite"])
    (mismatch,) = found.results[0].examples
    assert (found.passed, mismatch.row, mismatch.values) == (False, 2, {"job": "freelance."})
    assert "Row 2 of the data: leaf is 0, not 2. The paths part at node 0: job" in str(found)


def test_directions_are_checked():
    model = stump(Feature("x"), Line(0, threshold=1.0), classes=None)
    model = replace(model, link=LeafLink(Predictions(np.array([1.0, 2.0]))))
    for direction, holds in ((1, True), (-1, False)):
        constrained = replace(model, provenance={"constraints": {"monotonic": {"x": direction}}})
        found = verify(constrained, targets=["sqlite"])
        assert (found.passed, "BROKEN" not in str(found)) == (holds, holds)


def test_a_direction_of_an_unused_column_is_not_listed():
    model = model_of(numeric_schema(2), Tree([Line(0, threshold=1.0), Leaf(), Leaf()]), classes=None)
    constrained = replace(model, provenance={"constraints": {"monotonic": {"x1": 1}}})
    assert verify(constrained, targets=["sqlite"]).directions == ()


def test_a_users_files_are_checked_as_they_are(tmp_path):
    codes = {"debt": "Too much debt"}
    onnx.save(to_onnx(MODEL, inputs="used", rule=True), tmp_path / "a.onnx")
    sql = to_sql(MODEL, table="risk.loans", keep=["id", "job"], view="v", reasons=1, reason_codes=codes)
    # As an editor on Windows would save it.
    (tmp_path / "b.sql").write_text(f"{sql};", encoding="utf-8-sig", newline="\r\n")
    files = [tmp_path / "a.onnx", tmp_path / "b.sql"]
    for result in verify(MODEL, files=files, reason_codes=codes).results:
        assert_passed(result)
    with pytest.raises(BitaoError, match="give the same reason_codes"):
        verify(MODEL, files=files)
    with pytest.raises(BitaoError, match="gives 0 reasons, not 2"):
        verify(MODEL, files=files[:1], reasons=2)


@pytest.mark.parametrize(
    ("content", "status", "note"),
    [
        (to_sql(random_model(0)), "failed", "export of another model"),
        (to_sql(MODEL).replace("WHEN", "WHAT", 1), "failed", "It did not run"),
        (to_sql(MODEL).replace('"data" source', "other source"), "failed", "Export it again"),
        (to_sql(MODEL) + "LIMIT 1", "failed", "1 values of 'leaf'"),
        (to_sql(MODEL, dialect="postgresql"), "not run", "needs a server"),
        (to_sql(MODEL, dialect="oracle"), "not run", "no driver for Oracle"),
    ],
    ids=range(6),
)
def test_a_file_that_cannot_be_checked_does_not_pass(content, status, note, tmp_path):
    (tmp_path / "m.sql").write_text(content)
    found = verify(MODEL, files=[tmp_path / "m.sql"])
    assert (found.passed, found.results[0].status, note in found.results[0].note) == (False, status, True)


@pytest.mark.parametrize("engine", ["postgresql", "mysql", "mariadb"])
def test_on_a_server_nothing_is_left_and_no_password_shows(engine, reach, tmp_path):
    database = reach(engine)
    url, listing = database.url.text, "SELECT table_schema, table_name FROM information_schema.tables"
    before = set(database.execute(listing)[1])
    (tmp_path / "m.sql").write_text(to_sql(MODEL, dialect=engine, table="risk.loans", view="scored"))
    fresh, filed = (
        verify(MODEL, targets=["sqlite"], database=url),
        verify(MODEL, files=[tmp_path / "m.sql"], database=url),
    )
    for found in (fresh, filed):
        assert found.passed
        assert found.results[-1].version == database.version
        assert PASSWORD[:4] not in f"{found} {found.to_dict()}"
    assert set(database.execute(listing)[1]) == before
    with pytest.raises(BitaoError, match=r"authentication failed|Access denied") as refusal:
        verify(MODEL, database=url.replace("word@", "wrong@"))
    assert PASSWORD[:4] not in str(refusal.value)


@pytest.mark.slow
def test_on_a_spark_cluster(reach, tmp_path):
    port = reach("spark").connection.conf.get("spark.connect.grpc.binding.port")
    MODEL.save(tmp_path / "m.json")
    # In a process of its own, since PySpark is either a client or an engine.
    command = [sys.executable, "-c", "from bitao.cli import main; main()", "verify", tmp_path / "m.json"]
    printed = subprocess.check_output([*command, "--target=sqlite", f"--database=sc://127.0.0.1:{port}"])
    assert re.search(rb"spark at 127.0.0.1:\d+ +Spark .* 0  passed", printed)


@pytest.mark.parametrize(("engine", "open_file"), [("sqlite", sqlite3.connect), ("duckdb", duckdb.connect)])
def test_a_database_file_is_not_changed_or_created(engine, open_file, tmp_path):
    path = tmp_path / "my loans.db"
    with pytest.raises(BitaoError, match="no such file"):
        verify(MODEL, database=f"{engine}:///{path}")
    with closing(open_file(str(path))) as connection:
        connection.execute("CREATE TABLE bitao_verify_rows AS SELECT 1 AS mine")
    before = path.read_bytes()
    assert verify(MODEL, targets=["onnx"], database=f"{engine}:///{path}").passed
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


@pytest.mark.parametrize("scheme", ["postgresql", "mysql", "clickhouse"])
def test_a_server_that_is_down_gets_one_message(scheme):
    need(not absent(scheme), absent(scheme))
    with pytest.raises(BitaoError, match=r"Cannot use \w+ at 127.0.0.1:\d+/risk") as refusal:
        verify(MODEL, database=f"{scheme}://me:hunter2@127.0.0.1:{free_port()}/risk")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "url",
    [
        "me:hunter2@db",
        "postgresql://me:hunter2/x@db/a",
        "mysql://me:12#hunter2@db",
        "mysql://me:a@hunter2@db/",
    ],
)
def test_a_url_that_does_not_parse_is_not_echoed(url):
    with pytest.raises(BitaoError, match="URL") as refusal:
        DatabaseUrl.parse(url)
    assert "hunter2" not in str(refusal.value)


def test_secrets_among_a_urls_options_are_hidden_too():
    url = DatabaseUrl.parse("sc://cluster:443/;token=a%2Fb;use_ssl=true")
    assert (url.place, url.without_secrets("a/b, a%2Fb")) == ("cluster:443", "***, ***")


def test_an_absent_driver_names_the_command_that_installs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(BitaoError, match=r"pip install 'psycopg\[binary\]'"):
        verify(MODEL, database="postgres://127.0.0.1/risk")
