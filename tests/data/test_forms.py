"""Every ordinary form of one file gives the same model and the same predictions."""

from dataclasses import replace

import numpy as np
import pytest

from bitao import BivariateTreeClassifier, DataError
from bitao.data.files import read_for_model, read_training, stream_for_model
from bitao.data.files.formats import delimited
from bitao.data.files.formats.cells import Cells
from bitao.data.files.typing import survey
from bitao.data.files.typing.sampling import guess
from support import forms

COLUMNS = dict(zip(forms.HEADER, map(list, zip(*forms.ROWS, strict=True)), strict=True))
FEATURES = {name: values for name, values in COLUMNS.items() if name != "status"}

pytestmark = pytest.mark.filterwarnings("ignore::bitao.BitaoWarning")


def fit(X, y, **arguments):
    tree = BivariateTreeClassifier(
        max_leaves=8, alpha=0, algorithm="cart", random_state=0, n_jobs=1, **arguments
    )
    return tree.fit(X, y).model_


@pytest.fixture(scope="module")
def model():
    model = fit(FEATURES, COLUMNS["status"])
    assert model.used_features == list(FEATURES)
    return model


@pytest.mark.parametrize("form", forms.FORMS)
def test_training_gives_the_model_of_the_clean_table(form, model, tmp_path):
    (path := tmp_path / "loans [copy].dat").write_bytes(forms.saved(form))
    table = read_training(path, "status")
    lowered = {name.lower(): name for name in table.columns.by_name}
    assert lowered.keys() == FEATURES.keys()
    X = {name: table.columns.by_name[lowered[name]] for name in FEATURES}
    missing = {name.lower(): codes for name, codes in table.missing_values.items()}
    again = fit(X, table.target, missing_values=missing)
    assert str(again.rules()) == str(model.rules())
    np.testing.assert_array_equal(again.encode(X), model.encode(FEATURES))


@pytest.mark.parametrize(
    "form", ["clean", "all quoted", "NA", "decimal commas", "thousands points", "row numbers"]
)
def test_a_guess_from_the_first_rows_agrees_with_the_survey(form, tmp_path, monkeypatch):
    (path := tmp_path / "loans.csv").write_bytes(forms.saved(form))
    assert_read_alike(path, monkeypatch)


@pytest.mark.parametrize(
    "line",
    [
        *(
            "1,0.1,fixed,007,bad",
            '1,0.1,"a,b","007",bad',
            "1,0.1,007,7,bad",
            "1,0.1,fixed,0x1F,bad",
            "1,0.1,a,1.5,bad",
        ),
        *(
            "nan,0.1,a,7,bad",
            "inf,0.1,a,7,bad",
            "1,0.1,a,1234567890123456,bad",
            '1,0.1,"a"b,7,bad',
            ",,,,",
            "1,0.1,,7,",
        ),
        *('1,0.1,a,7,"bad', ",,Total,,bad", "1,0.1,Total,7,bad", "1_0,0.1,a,7,bad"),
    ],
)
def test_a_guess_from_the_first_rows_misses_no_late_oddity(line, tmp_path, monkeypatch):
    (path := tmp_path / "loans.csv").write_text(
        forms.text(rows=forms.ROWS * 3).replace("é", "e") + line + "\n"
    )
    assert_read_alike(path, monkeypatch)


def assert_read_alike(path, monkeypatch):
    def outcome():
        try:
            table = read_training(path, "status")
        except DataError as error:
            return str(error)
        columns = {**table.columns.by_name, "": table.target, "rows": table.numbers}
        cells = {
            name: list(map(str, one.to_objects() if hasattr(one, "codes") else one))
            for name, one in columns.items()
        }
        return cells, table.missing_values, table.skipped, list(map(str, table.notices))

    guessed = outcome()
    monkeypatch.setattr(delimited, "guess", lambda *where: replace(guess(*where), is_bare=False))
    assert outcome() == guessed


def test_plain_numbers_are_read_without_a_survey_of_their_cells(tmp_path, monkeypatch):
    surveyed, own = [], survey._survey
    monkeypatch.setattr(survey, "_survey", lambda cells, at: surveyed.append(at) or own(cells, at))
    for form in ("clean", "all quoted", "NA", "decimal commas"):
        (path := tmp_path / "loans.csv").write_bytes(forms.saved(form))
        np.testing.assert_array_equal(read_training(path, "status").columns.by_name["rate"], COLUMNS["rate"])
    assert surveyed
    assert forms.HEADER.index("rate") not in surveyed


@pytest.mark.parametrize("form", forms.FORMS)
def test_scoring_reads_the_values_of_the_clean_table(form, model, tmp_path):
    (path := tmp_path / "loans.dat").write_bytes(forms.saved(form))
    # The service hands over the bytes of text.
    source = forms.saved(form) if form in forms.TEXT_FORMS else path
    rows = read_for_model(source, model, labelled=True, target="status")
    np.testing.assert_array_equal(model.encode(rows.columns), model.encode(FEATURES))
    assert rows.target.to_objects().tolist() == COLUMNS["status"]
    assert rows.numbers.tolist() == list(range(1, len(forms.ROWS) + 1))


@pytest.mark.parametrize("form", ["clean", "all quoted", "NA", "decimal commas"])
def test_a_file_is_scored_in_blocks_and_batches(form, model, tmp_path, monkeypatch):
    monkeypatch.setattr("bitao.data.files.formats.body._BLOCK", 100)
    monkeypatch.setattr("bitao.data.files.formats.delimited._SAMPLE_ROWS", 5)
    (path := tmp_path / "loans.csv").write_bytes(forms.saved(form))
    with stream_for_model(path, model) as stream:
        batches = list(stream.batches(7))
    encoded = np.vstack([model.encode(rows.columns) for rows in batches])
    np.testing.assert_array_equal(encoded, model.encode(FEATURES))
    assert np.concatenate([rows.numbers for rows in batches]).tolist() == list(range(1, len(forms.ROWS) + 1))


def test_a_file_too_large_to_hold_is_scored_from_the_engine(model, tmp_path, monkeypatch):
    monkeypatch.setattr(Cells, "bound_memory", lambda cells, *_: setattr(cells, "_memory", 100))
    (path := tmp_path / "loans.csv").write_bytes(forms.saved("clean"))
    with stream_for_model(path, model) as stream:
        (rows,) = stream
    np.testing.assert_array_equal(model.encode(rows.columns), model.encode(FEATURES))
