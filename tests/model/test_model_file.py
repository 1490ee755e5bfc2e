import copy
import hashlib
import json
import pickle
import re
import struct
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import jsonschema
import numpy as np
import pytest

from bitao import BitaoError, BivariateTreeClassifier, ModelFileError, evaluate, load
from bitao.atomic import replacing
from bitao.explanation.effects import violations
from bitao.faces import loads
from bitao.model.schema import Feature, Schema
from bitao.model.storage.json_schema import schema_text
from bitao.model.storage.modelfile import dumps
from bitao.trainer import edit
from support.trees import MIXED, decoded, random_encoded, random_model, random_scorecard

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "docs" / "model.schema.json").read_text())
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)
CLASSES = [None, ("bad", "good"), (-1, 2**40), (False, True), (0.5, 2.0), ("a", "b", "é")]
ENCODED = random_encoded(np.random.default_rng(0), MIXED, 300)
ROWS = decoded(MIXED, ENCODED)


def documented_fingerprint(document):
    """The canonical form of docs/format.md, from the file alone."""

    def canonical(value, key=None):
        if isinstance(value, dict):
            return "{" + ",".join(f"{json.dumps(k)}:{canonical(value[k], k)}" for k in sorted(value)) + "}"
        if isinstance(value, list):
            return "[" + ",".join(canonical(item, key) for item in value) + "]"
        if key in real and value is not None:
            return f'{{"f64":"{struct.pack(">d", value + 0.0).hex()}"}}'
        return json.dumps(value)

    class_type = document["model"]["target"].get("class_type")
    real = {"weights", "threshold", "stand_ins", "missing_numbers", "cutoff", "probabilities"}
    real |= {"base_score", "base_odds", "points_to_double", "step"}
    real |= {None: {"prediction"}, "number": {"classes"}}.get(class_type, set())
    return hashlib.sha256(canonical(document["model"]).encode()).hexdigest()


def document_of(model):
    return json.loads(dumps(model))


def places(value, path=()):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, child in children:
        yield (*path, key)
        yield from places(child, (*path, key))


DELETE = object()


def changed(document, path, value):
    document = holder = copy.deepcopy(document)
    for key in path[:-1]:
        holder = holder[key]
    if value is DELETE:
        del holder[path[-1]]
    else:
        holder[path[-1]] = value
    return document


@pytest.mark.parametrize("size", [0, 12])
@pytest.mark.parametrize(
    ("make", "classes"),
    [*((random_model, one) for one in CLASSES), *((random_scorecard, one) for one in CLASSES[:3])],
)
def test_a_saved_model_comes_back_the_same_and_fits_the_schema(make, classes, size, tmp_path):
    model = make(1, size, classes=classes, cases=0.3 * (classes in CLASSES[:2]))
    model.save(tmp_path / "model.json")
    for again in (load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert dumps(again) == dumps(model)
        assert again.predict(ROWS).tolist() == model.predict(ROWS).tolist()
        assert list(map(type, again.classes or ())) == list(map(type, classes or ()))
    VALIDATOR.validate(document_of(model))
    assert documented_fingerprint(document_of(model)) == model.fingerprint


@pytest.fixture(scope="module")
def trained():
    y = np.nan_to_num(ENCODED[:, 0] + ENCODED[:, 1]) > 0
    options = {
        "monotonic_cst": {"debt": 1},
        "unpaired": ["age"],
        "pairs": [("income", "debt")],
        "cutoff": 0.4,
    }
    model = BivariateTreeClassifier(max_leaves=3, random_state=0, **options).fit(ROWS, y).model_
    scores = [evaluate(model, ROWS, y).to_dict()]
    return replace(model, provenance=model.provenance | {"scores": scores}), y


def test_the_committed_schema_is_the_one_that_the_records_give():
    command = "python -m bitao.model.storage.json_schema > docs/model.schema.json"
    assert json.loads(schema_text()) == SCHEMA, f"Run: {command}"


def test_trained_edited_and_example_models_fit_the_schema(trained):
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    model, y = trained
    edited = edit(model, ROWS, y, split={0: "income + debt < 1"}).model
    for one in (model, edited, *map(load, (ROOT / "models").glob("*.json"))):
        VALIDATOR.validate(document_of(one))


def test_the_documented_example_loads_and_has_the_documented_canonical_form():
    page = (ROOT / "docs" / "format.md").read_text()
    model = loads(re.search(r"```json\n(.*?)```", page, re.S)[1])
    canonical = re.search(r'```text\n(\{"features".*?)\n```', page, re.S)[1].replace("\n", "")
    assert hashlib.sha256(canonical.encode()).hexdigest() == model.fingerprint
    assert model.predict([{"debt": 2000, "income": None}]).tolist() == ["bad"]


def test_the_fingerprint_ignores_layout_statistics_and_provenance():
    model = random_model(0, schema=Schema((Feature('年 "収"\n😀'), Feature("b", missing_numbers=(-0.0,)))))
    document = document_of(model) | {"provenance": {"note": "filed"}}
    document["statistics"]["columns"][0]["missing"] += 1
    whole_numbers = re.sub(r"(\d)\.0\b", r"\1", json.dumps(document, indent="\t", sort_keys=True))
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        assert loads(whole_numbers.replace("\n", "\r\n").encode(encoding)).fingerprint == model.fingerprint
    assert documented_fingerprint(json.loads(whole_numbers)) == model.fingerprint


@pytest.mark.parametrize("classes", [None, ("bad", "good")])
@pytest.mark.parametrize("make", [random_model, random_scorecard])
def test_any_change_to_what_decides_an_answer_is_refused(make, classes):
    document = document_of(make(4, 3, classes=classes, cases=0.4))
    for path in places(document["model"], ("model",)):
        value = document
        for key in path:
            value = value[key]
        nudges = {float: lambda v: float(np.nextafter(v, 9)), int: lambda v: v + 1, str: lambda v: v + "x"}
        for new in (DELETE, nudges.get(type(value), lambda v: 0 if v is None else None)(value)):
            with pytest.raises(ModelFileError):
                loads(json.dumps(changed(document, path, new)))


def test_unknown_keys_are_refused_in_the_model_and_kept_elsewhere():
    document = document_of(random_model(4, 5))
    for path in [
        (),
        ("model",),
        ("model", "target"),
        *(("model", key, 0) for key in ("features", "nodes", "leaves")),
    ]:
        assert not VALIDATOR.is_valid(changed(document, (*path, "later"), 1))
        with pytest.raises(ModelFileError, match="unknown key 'later'"):
            loads(json.dumps(changed(document, (*path, "later"), 1)))
    for path in [("statistics",), ("statistics", "columns", 2), ("provenance",)]:
        extended = changed(document, (*path, "later"), {"a": [1]})
        assert document_of(loads(json.dumps(extended))) == extended
        VALIDATOR.validate(extended)


def released(name):
    return json.loads((ROOT / "models" / f"{name}.json").read_bytes())


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("survival", ("statistics", "survival", "later")),
        ("scorecard", ("statistics", "later")),
        ("scorecard", ("statistics", "trees", 1, "later")),
        ("scorecard", ("provenance", "scores", 0, "later")),
        ("wine", ("statistics", "mean")),  # Known, but of no use to a classifier.
        ("wine", ("statistics", "band_cuts")),
    ],
)
def test_an_unknown_key_is_kept_at_any_depth(name, path):
    extended = changed(released(name), path, [1])
    assert document_of(loads(json.dumps(extended))) == extended


@pytest.mark.parametrize(
    ("name", "path", "value", "message", "schema_sees_it"),
    [
        ("wine", "model.nodes.0.threshold", "1", r"model.nodes\[0\].threshold .*expected `float`", True),
        ("wine", "model.nodes.0.kind", "curve", r"model.nodes\[0\].kind .*'curve'", True),
        ("wine", "model.nodes.0.left", DELETE, r"model.nodes\[0\] must have the key 'left'", True),
        ("wine", "model.nodes.0.features.0", 99, r"model.nodes\[0\].features must be positions", False),
        ("wine", "model.leaves", DELETE, "model must have the keys nodes, leaves; or base", True),
        ("wine", "model.leaves.1.prediction", 3, r"model.leaves\[1\].prediction must be the pos", False),
        ("wine", "model.target.classes.1", "2", r"model.target.classes\[1\] .*expected `int`", False),
        ("wine", "model.target.cutoff", None, "model.target.cutoff .*got `null`", True),
        ("wine", "model.target.cutoff", 0.5, "model.target must have the keys", True),
        ("wine", "statistics.class_rows", DELETE, "statistics must have the key 'class_rows'", False),
        ("wine", "statistics.columns.1", DELETE, "statistics.columns must have a length of 13", False),
        ("cases", "model.nodes.0.cases.0.when.levels", [9], r"nodes\[0\].cases\[0\].when.levels must", False),
        ("cases", "model.nodes.0.cases.0.test.levels", [0], r"cases\[0\].test must have the keys", True),
        ("scorecard", "model.scale.step", 1, "model.scale must have the keys", True),
        ("scorecard", "model.trees.1.points.0", DELETE, r"model.trees\[1\].points must have a length", False),
        ("scorecard", "model.trees.1.points.0", 10**6, "model must have totals within 20,000", False),
        ("scorecard", "statistics.trees.1.rows.0", 0, r"statistics.trees\[1\].rows must add up", False),
        ("scorecard", "statistics.band_cuts.0", 0, "statistics.band_cuts must rise", False),
        ("survival", "statistics.survival.low.0.1", 2, r"statistics.survival.low\[0\]\[1\] .*<= 1", True),
        ("edited", "provenance.revision.rows", -1, "provenance.revision.rows .*>= 0", True),
    ],
)
def test_a_message_names_the_place(name, path, value, message, schema_sees_it):
    keys = [int(key) if key.isdigit() else key for key in path.split(".")]
    damaged = changed(released(name), keys, value)
    with pytest.raises(ModelFileError, match=message):
        loads(json.dumps(damaged))
    assert VALIDATOR.is_valid(damaged) != schema_sees_it


def test_a_file_cut_off_anywhere_is_refused():
    content = dumps(random_model(0, 2, classes=("é", "年"))).encode().rstrip()
    for length in range(len(content)):
        with pytest.raises(ModelFileError, match="cut off"):
            loads(content[:length])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 1', '"format_version": 4', "needs a newer bitao"),
        ('"format_version": 1', '"format_version": 2', "format_version must be 1"),
        ('"format_version": 1', '"version": 1', "not a bitao model"),
        ('"event": 0', '"event": 1', "was edited"),
        ('"event": 0', '"event": 1, "event": 0', "'event' twice"),
        ('"left": 1,', '"left": 0,', r"nodes\[0\].left must be 1"),
        ('"provenance": {}', '"provenance": {"a": NaN}', "NaN"),
        ('"provenance": {}', '"provenance": {"a": 1e999}', "1e999"),
        ('"provenance": {}', '"provenance": {"a": "\\ud800"}', "Unicode"),
        ('"provenance": {}', '"provenance": {"arguments": []}', "provenance.arguments .*expected `object`"),
        ('"provenance": {}', '"provenance": {"constraints": {"monotonic": {"job": 1}}}', "numeric features"),
        ('"provenance": {}', '"provenance": {"constraints": {"pairs": [["age"]]}}', r"pairs\[0\]"),
        pytest.param('"event": 0', f'"event": {10**400}', "not a finite number", id="huge"),
        pytest.param('"provenance": {}', '"provenance": ' + "[" * 10**5, "not JSON", id="nested"),
    ],
)
def test_a_damaged_file_gets_a_message_with_its_name(old, new, message, tmp_path):
    (tmp_path / "loans.json").write_text(dumps(random_model(0, stand_ins=0)).replace(old, new, 1))
    with pytest.raises(ModelFileError, match=f"loans.json.*{message}"):
        load(tmp_path / "loans.json")


def test_what_is_not_a_model_file(tmp_path):
    (tmp_path / "pickled").write_bytes(pickle.dumps(random_model(0)))
    for name, message in (("absent", "No such file"), ("", "directory"), ("pickled", "not JSON")):
        with pytest.raises(ModelFileError, match=message):
            load(tmp_path / name)


ODD = [
    DELETE,
    None,
    True,
    -1,
    0,
    1,
    2,
    2**63 - 1,
    10**30,
    -0.5,
    5e-324,
    1e308,
    "",
    "age",
    [],
    [0],
    [[]],
    {},
    {"a": 1},
]


def use(model):
    """What commands do with a model. Each part may refuse it, but only with an error of ours."""
    rows = {name: column[:20] for name, column in ROWS.items()}
    for action in (
        lambda: loads(dumps(model)).predict(rows),
        lambda: [model.rules().format(form) for form in ("text", "tree", "card")],
        lambda: model.reasons(rows, 3, reason_codes={"age": "Age"}),
        lambda: model.explain({name: column[0] for name, column in rows.items()}, counterfactuals=0),
        lambda: json.dumps(model.importances(), allow_nan=False),
        lambda: [repr(score) for score in model.history.scores],
        lambda: violations(model),
    ):
        with suppress(BitaoError):
            action()


@pytest.mark.filterwarnings("ignore::bitao.BitaoWarning")
@pytest.mark.parametrize("kind", ["trained", "regression", "classes", "scorecard", "steps"])
@pytest.mark.slow
def test_a_file_damaged_in_any_part_is_refused_or_works(kind, trained):
    rng, loaded = np.random.default_rng(0), []
    models = {
        "trained": trained[0],
        "regression": random_model(4, 4, classes=None, cases=0.5),
        "classes": random_model(4, 3, classes=(1, 2, 3)),
        "scorecard": random_scorecard(4, 2),
        "steps": random_scorecard(5, 1, classes=None),
    }
    document = document_of(models[kind])
    # Of the entries of a list of like things, the first two stand for the rest.
    for path in places(document):
        if path[0] != "model" and any(type(key) is int and key > 1 for key in path):
            continue
        for value in (ODD[index] for index in rng.choice(len(ODD), 2)):
            damaged = changed(document, path, value)
            # With the fingerprint made to match, so that only the loader's own checks stand guard.
            with suppress(KeyError, TypeError, AttributeError):
                damaged["fingerprint"] = documented_fingerprint(damaged)
            try:
                model = loads(json.dumps(damaged))
            except ModelFileError:
                loaded.append(False)
                continue
            loaded.append(True)
            try:
                use(model)
            except Exception as error:
                raise AssertionError(f"{path} set to {value!r}") from error
    assert 0.05 < np.mean(loaded) < 0.6


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (("provenance", "scores", 0, "measures"), 3, "provenance.scores"),
        (("provenance", "training", "loss"), "squared", "provenance.training.loss"),
        (("statistics", "columns", 0, "std"), 5e-324, "std"),
    ],
)
def test_damage_outside_the_fingerprint_is_named_on_loading(trained, path, value, message):
    with pytest.raises(ModelFileError, match=message):
        loads(json.dumps(changed(document_of(trained[0]), path, value)))


def test_a_failed_write_leaves_the_old_file_and_no_scratch(tmp_path):
    def write_half():
        with replacing(tmp_path / "model.json") as file:
            file.write(b"half")
            raise KeyboardInterrupt

    (tmp_path / "model.json").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("model.json", "old")]


def test_saving_keeps_a_link_and_the_files_mode(tmp_path):
    (tmp_path / "v1.json").touch(0o600)
    (tmp_path / "live.json").symlink_to("v1.json")
    random_model(0).save(tmp_path / "live.json")
    assert load(tmp_path / "v1.json").n_leaves == 16
    assert (tmp_path / "v1.json").stat().st_mode & 0o777 == 0o600
    with pytest.raises(BitaoError, match="does not exist"):
        random_model(0).save(tmp_path / "absent" / "model.json")
