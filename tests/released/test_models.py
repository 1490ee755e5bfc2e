"""Files that a release wrote still load and answer alike. If this fails, mend the code, never the files."""

import hashlib
import json
from pathlib import Path

import pytest

import bitao

MODELS = Path(__file__).parents[2] / "models"
FINGERPRINTS = {
    "cancer": "b463a4640b627c6aaffc066da054167655bd4c05a71c740bf9e0779d083de806",
    "claims": "53a6f539a30edbf818bbf75439884cb871d7616c51800eff927b69ad1b912b00",
    "diabetes": "6e82c59200a2fd8552664686b8a9e763f21864c5b4550140e1d91170d0ea1d88",
    "wine": "5f8f953f5bfa6668fdffa654e8cd20c614e2d97bd172a90071bfaa5c96fbae15",
    "cases": "c2a3f069e8e928109444865645fa01a19db4db41123c64d2f40fb51e554684b7",
    "rates": "8d8172578e2f27bd143d91b196fc943b25f32c0a95c4731273884eae4553c6d0",
    "scorecard": "57ea73222f461fcf07efe922618762bd61490eca388daed01e27dcb291f86c8f",
    "steps": "84aa04f87af6a035955083943b816a7460f552892d2d65374be785b695def56b",
    "survival": "66323ce65c9ce2411c318d04bdb26a8a631f9fedc6e85bb683d991a899de350e",
    "edited": "093924b9785519b38489cc5e1f8a4546c779b3bc9b1cbf84a352ae7bab8ee506",
    "ratio": "4a4592b7b2db749e2d00fa358d7a84275245aa53d74cc1147322a05f1821943f",
    "refitted": "ec2d4376a40f1b569f45345e05211ba4dd3682a18d6f0a6826ccdc857c842af2",
}
every_model = pytest.mark.parametrize("name", FINGERPRINTS)


def test_no_file_is_rewritten_or_left_unpinned():
    kept = [path for path in MODELS.rglob("*") if path.suffix in (".json", ".jsonl", ".pickle", ".joblib")]
    files = {path.relative_to(MODELS).as_posix(): path.read_bytes() for path in kept}
    pinned = dict(line.split()[::-1] for line in (MODELS / "SHA256SUMS").read_text().splitlines())
    assert {name: hashlib.sha256(content).hexdigest() for name, content in files.items()} == pinned


@every_model
def test_it_keeps_its_fingerprint(name):
    assert bitao.load(MODELS / f"{name}.json").fingerprint == FINGERPRINTS[name]


@every_model
def test_it_saves_as_it_was(name, tmp_path):
    original, copy = MODELS / f"{name}.json", tmp_path / "copy.json"
    bitao.load(original).save(copy)
    assert copy.read_bytes() == original.read_bytes()


@every_model
def test_it_gives_the_stored_answers(name):
    model = bitao.load(MODELS / f"{name}.json")
    stored = [json.loads(line) for line in (MODELS / "answers" / f"{name}.jsonl").read_bytes().splitlines()]
    rows, leaves = [line["row"] for line in stored], [line["leaf"] for line in stored]
    assert model.apply(rows).tolist() == leaves
    explained = [model.explain(row, counterfactuals=0) for row in rows]
    if isinstance(model, bitao.Scorecard):
        points = [line["points"] for line in stored]
        assert model.points(rows).tolist() == [one.points for one in explained] == points
    else:
        assert set(leaves) == set(range(model.n_leaves))
        assert [one.leaf for one in explained] == leaves
    assert model.predict(rows).tolist() == [line["prediction"] for line in stored]
    if model.is_classifier:
        assert model.predict_proba(rows).tolist() == [line["probabilities"] for line in stored]
