"""Labelled rows are read alike from Python's arguments and from a file, for each kind of outcome."""

import numpy as np
import pandas as pd
import pytest

from bitao import BitaoError, BivariateSurvivalTree, BivariateTreeClassifier, BivariateTreeRegressor
from bitao.data.dataset import Dataset
from bitao.data.files import read_for_model
from bitao.data.outcome import ClassOutcome, RateOutcome, SurvivalOutcome, ValueOutcome, outcome_of

KINDS = {"classes": ClassOutcome, "values": ValueOutcome, "rates": RateOutcome, "survival": SurvivalOutcome}


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    age, years = rng.integers(20, 80, 200), rng.integers(1, 9, 200) / 2
    claims = rng.poisson(years * np.where(age > 50, 1.0, 0.1))
    status = np.where(claims > 0, "dead", "alive")
    sides = {"w": rng.integers(0, 4, 200), "home": np.arange(200) // 4}
    return pd.DataFrame({"age": age, "flat": 1.0, "years": years, "claims": claims, "status": status} | sides)


def fitted(kind, frame):
    """A model, and the arguments that hold its outcome."""
    small = {"alpha": 0, "max_leaves": 2, "denoise": False}
    estimator, arguments = {
        "classes": (BivariateTreeClassifier(**small), {"y": frame.status}),
        "values": (BivariateTreeRegressor(**small), {"y": frame.claims}),
        "rates": (
            BivariateTreeRegressor(loss="poisson", **small),
            {"y": frame.claims, "exposure": frame.years},
        ),
        "survival": (BivariateSurvivalTree(pos_label="dead", **small), {"y": frame[["status", "years"]]}),
    }[kind]
    return estimator.fit(frame[["age", "flat"]], **arguments).model_, arguments


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_gives_the_dataset_that_a_frame_does(kind, frame, tmp_path):
    model, arguments = fitted(kind, frame)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    roles = {"weight": "w", "group": "home", "exposure": "years" if kind == "rates" else None}
    read = read_for_model(tmp_path / "rows.csv", model, labelled=True, **roles).dataset
    given = Dataset.for_model(model, frame, **arguments, sample_weight=frame.w, groups=frame.home)
    assert type(read.outcome) is type(given.outcome) is type(outcome_of(model)) is KINDS[kind]
    assert read.names == given.names
    assert {role: read.names.get(role) for role in roles} == roles
    for part in ("y", "exposure", "duration"):
        np.testing.assert_array_equal(getattr(read.outcome, part), getattr(given.outcome, part))
    np.testing.assert_array_equal(read.weight, frame.w)
    np.testing.assert_array_equal(read.groups, given.groups)
    np.testing.assert_array_equal(model.encode(read.columns), model.encode(given.columns))


@pytest.mark.parametrize("kind", KINDS)
def test_rows_are_taken_with_all_that_is_known_of_them(kind, frame):
    model, arguments = fitted(kind, frame)
    kept = frame.w > 0
    whole = Dataset.for_model(model, frame, **arguments, sample_weight=frame.w, groups=frame.home)
    part = Dataset.for_model(model, frame[kept], **{name: given[kept] for name, given in arguments.items()})
    taken = whole.without_weightless_rows()
    assert len(taken) == len(part) < len(whole)
    for name in ("y", "exposure", "duration"):
        np.testing.assert_array_equal(getattr(taken.outcome, name), getattr(part.outcome, name))
    np.testing.assert_array_equal(taken.groups, frame.home[kept])
    np.testing.assert_array_equal(taken.columns.by_name["age"], frame.age[kept])


def test_unused_features_are_kept_only_when_asked_for_and_usable(frame):
    model, arguments = fitted("classes", frame)

    def names(X, **asked):
        return set(Dataset.for_model(model, X, **arguments, **asked).columns.by_name)

    assert names(frame) == names(frame.assign(flat="text"), all_features=True) == {"age"}
    assert names(frame, all_features=True) == {"age", "flat"}


def test_an_outcome_refuses_columns_that_do_not_go_with_it(frame):
    with pytest.raises(BitaoError, match="for each unit of exposure"):
        Dataset.for_model(fitted("rates", frame)[0], frame.drop(columns="years"), frame.claims)
    with pytest.raises(BitaoError, match="poisson, gamma or tweedie"):
        Dataset.for_model(fitted("values", frame)[0], frame, frame.claims, exposure=frame.years)
    with pytest.raises(BitaoError, match="time to an event"):
        outcome_of(fitted("classes", frame)[0]).check_roles(duration="years")
