"""What training makes of each column."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from bitao import DataError
from bitao.columns import TextColumn
from bitao.data.files import csv_text, read_training
from bitao.data.files.typing.leaks import leak_notices
from bitao.data.outcome import RateOutcome
from support.messages import spelled

N = 60
RNG = np.random.default_rng(0)


def cycled(*values):
    return [values[row % len(values)] for row in range(N)]


def read(arguments=None, **columns):
    columns = {"base": RNG.normal(size=N).tolist(), "y": cycled("a", "b", "b", "a", "a", "b", "b")} | columns
    text = csv_text(list(columns), zip(*columns.values(), strict=True), raw=True)
    return read_training(text.encode(), "y", **arguments or {})


@pytest.mark.parametrize(
    ("values", "missing"),
    [
        (("01234", "10115", "80331"), []),
        (("1234567890123456789", "1234567890123456788"), []),
        (("None", "Basic", "Full"), []),
        (("yes", "no", "NA", "?"), ["?", "NA"]),
        (("NA", "DE", "FR", "ZA"), []),
        (("+", "-", "n/a"), ["n/a"]),
        (("0", "1", "2", "3+"), []),
        (("36 months", "60 months"), []),
        (("may", "june"), []),
        (("Gen 1", "Gen 2", "Gen 3"), []),
        (("10.1.12.5", "10.1.12.6"), []),
        ([f"{n}xx" for n in range(100, 120)], []),
    ],
)
def test_levels_stay_as_they_are_written(values, missing):
    table = read(x=cycled(*values))
    assert table.columns.by_name["x"].to_objects().tolist() == cycled(*values)
    assert table.missing_values.get("x", []) == missing


def test_a_code_after_many_plain_numbers_makes_the_column_codes():
    text = "x,y\n" + "".join(f"{10115 + row % 5},{row % 2}\n" for row in range(500)) + "01234,1\n"
    table = read_training(text.encode(), "y")
    assert table.columns.by_name["x"].to_objects()[-2:].tolist() == ["10119", "01234"]
    assert "--numeric" in spelled(table.notices)[0]
    assert read_training(text.encode(), "y", numeric=["x"]).columns.by_name["x"][-1] == 1234


def test_skipped_columns_each_have_their_reason():
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(7 * row) for row in range(N)]
    columns = {
        "ref": ([f"R{row}" for row in range(N)], "an identifier"),
        "customerId": (RNG.permutation(N).tolist(), "an identifier"),
        "opened": ([str(day) for day in days], "dates"),
        "created_at": ([45_301 + 3 * row for row in range(N)], "dates"),
        "closed": ([f"{day:%d.%m.%Y} 12:30" for day in days], "dates"),
        "issued": ([f"{day:%b-%Y}" for day in days], "dates"),
        "packed": ([f"{day:%Y%m%d}" for day in days], "dates"),
        "start_date": (cycled(45292, 45300), "dates"),
        "remark": ([f"called on day {row} of it" for row in range(N)], "free text"),
        "one": (cycled(5), "constant"),
        "word": (cycled("same", "Same "), "constant"),
        "none": (cycled("", "NA"), "empty"),
    }
    kept = {
        "paid": RNG.permutation(N).tolist(),
        "flag": cycled("x", ""),
        "year": cycled(2019, 2020),
        "paid_to_date": cycled(45292, 20000),
    }
    table = read(**{name: values for name, (values, _) in columns.items()}, **kept)
    assert table.skipped == {name: why for name, (_, why) in columns.items()}
    assert list(table.columns.by_name) == ["base", *kept]


@pytest.mark.parametrize(
    "form",
    [
        *(
            "%d%b%Y:%H:%M:%S",
            "%d-%b-%y 12.00.00.000000 AM",
            "%y-%b",
            "%YQ1",
            "Q2 %Y",
            "%Ym%m",
            "%G-W%V",
            "FY%y",
        ),
        *(
            "%a, %d %b %Y 10:00:00 GMT",
            "%B %d, %Y",
            "%Y%m%dT120000Z",
            "%Y-%m-%d 00:00:00.000 +0100",
            "%d. März %Y",
        ),
        *("%Y%m", "%Y%m%d%H%M%S", "%Y%j", "%d%m%Y", "/Date(%Y00000000)/", "%Y-%m-%d-00.00.00.000000"),
    ],
)
def test_dates_as_other_tools_export_them_are_skipped(form):
    days = [datetime.date(2021, 1, 10) + datetime.timedelta(150 * step) for step in range(6)]
    assert read(x=cycled(*(day.strftime(form) for day in days))).skipped == {"x": "dates"}


SECONDS = [1_600_000_000 + 86_401 * row for row in range(N)]


@pytest.mark.parametrize(
    ("name", "values", "advice"),
    [
        ("x", SECONDS, "--drop x"),
        ("opened", [22_281, 22_300, 22_950], "--drop opened"),
        ("zipCode", [10115, 80331, 94107], "--categorical zipCode"),
        ("area", [10117, 80331, 94107, 20099, 50667], "--categorical area"),
        ("icd9", [250.1, 401.9, 428], "--categorical icd9"),
        ("fico", ["700-704", "95-99", "705-709"], "--ordinal fico=95-99,700-704,705-709"),
        ("age", ["65+", "Under 18", "18 to 64", "?"], "--ordinal 'age=Under 18,18 to 64,65+'"),
        ("pay", ["$10-20k", "< $9,000", "$20k-$1m"], """--ordinal 'pay="< $9,000",$10-20k,$20k-$1m'"""),
        ("cut", ["(3, 10]", "(-1, 3]", "(-inf, -1]"], """--ordinal 'cut="(-inf, -1]","(-1, 3]","(3, 10]"'"""),
        ("held", ["10+ years", "< 1 year", "2 years"], "--ordinal 'held=< 1 year,2 years,10+ years'"),
        ("held", ["1-6 months", "1-2 years", "3-5 years"], "--ordinal held=A,B,..."),
        ("risk", ["High", "low", "medium"], "--ordinal risk=low,medium,High"),
        ("stage", ["IV", "I", "II"], "--ordinal stage=I,II,IV"),
        ("crp", [*["<6"] * 7, 6.5, 7.25, 9], "--missing 'crp=<6'"),
        ("lead", [*["BDL"] * 20, *range(15)], "--missing lead=BDL"),
        ("pay", [30_000, 41_250, 45_000, 52_000, 38_500], None),
        ("lines_of_code", [1, 50, 700], None),
        ("score", ["2-1", "0-3", "1-1", "3-0"], None),
        ("plan", ["A", "B", "C"], None),
    ],
)
def test_a_column_that_is_not_what_it_seems_gets_a_note(name, values, advice):
    table = read(**{name: cycled(*values)})
    notes = [notice.rpartition("pass ")[2] for notice in spelled(table.notices) if "pass " in notice]
    assert (notes, table.skipped) == ([f"{advice}."] if advice else [], {})


def test_class_codes_keep_their_zeros():
    codes = ("250.0", "250.00", "250.1", "250.10")
    table = read(y=cycled(*codes))
    assert (tuple(table.class_rows), table.target.to_objects()[3]) == (codes, "250.10")
    table = read(y=cycled("1", "1.0", "2"))
    assert (list(table.class_rows), "--categorical y" in spelled(table.notices)[0]) == (["1", "2"], True)
    assert len(read({"categorical": ["y"]}, y=cycled("1", "1.0", "2")).class_rows) == 3


def test_use_and_drop_override_the_choice():
    table = read({"use": ["ID"], "drop": ["a,b"]}, id=list(range(N)), a=cycled("junk", 1), b=cycled(1, 2))
    assert list(table.columns.by_name) == ["base", "id"]
    assert table.skipped == {"a": "dropped", "b": "dropped"}


def test_whole_numbers_as_levels_have_no_point():
    table = read({"categorical": ["x", "code"]}, x=cycled("1.0", "20.0", ""), code=cycled("250.0", "250.00"))
    assert table.columns.by_name["x"].values == ["1", "20"]
    assert table.columns.by_name["code"].values == ["250.0", "250.00"]


def test_a_unit_in_every_cell_does_not_become_many_levels():
    with pytest.raises(DataError, match="'x' has a unit typed beside its numbers, as in '0 kg'"):
        read(x=[f"{row % 25} kg" for row in range(N)])


@pytest.mark.parametrize(
    ("values", "task", "first"),
    [
        (cycled(0, 1), "classification", [0, 1]),
        (cycled("1.0", "2.0", "3.0"), "classification", [1, 2]),
        (cycled("TRUE", "false"), "classification", [True, False]),
        (cycled(0.5, 1.5), "classification", ["0.5", "1.5"]),
        (cycled("01", "02"), "classification", ["01", "02"]),
        (cycled("good", "bad", "good", "Good.", "bad"), "classification", ["good", "bad"]),
        (cycled("A+", "A-", "A", "None"), "classification", ["A+", "A-"]),
        (list(range(N)), "regression", [0.0, 1.0]),
        (cycled("$1.50", "$2", "$3"), "regression", [1.5, 2.0]),
    ],
)
def test_the_task_and_the_type_of_its_labels(values, task, first):
    table = read(y=values)
    labels = table.target.to_objects() if isinstance(table.target, TextColumn) else table.target
    assert (table.task, repr(labels[:2].tolist())) == (task, repr(first))


def test_the_task_can_be_given():
    assert read({"task": "regression"}, y=cycled(1, 2, 3)).task == "regression"
    with pytest.raises(DataError, match="'y', row 1: expected a number"):
        read({"task": "regression"})


@pytest.mark.parametrize("labels", [("a", "b", "", "NA"), (0, 1, "", "NA"), (0, 1, -9, "NA")])
def test_rows_without_a_target_are_skipped_and_counted(labels):
    table = read({"missing": {"y": ["-9"]}}, y=cycled(*labels), x=list(range(N)))
    assert table.columns.by_name["x"][:4].tolist() == [0, 1, 4, 5]
    assert table.numbers[:4].tolist() == [1, 2, 5, 6]
    assert "Skipped 30 rows without a value for 'y'." in table.notices


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"y": cycled("a", "A")}, "Every row has the class 'a'"),
        ({"y": cycled("")}, "No row .* has a value for 'y'"),
        ({"y": cycled("NA")}, "No row .* has a value for 'y'"),
        ({"y": [f"name {row}" for row in range(N)]}, "too many to be classes"),
        ({"base": cycled(1)}, "no column to learn from.*'base': constant"),
    ],
)
def test_tables_that_cannot_be_learned(columns, message):
    with pytest.raises(DataError, match=message):
        read(**columns)


@pytest.mark.parametrize(
    "times",
    [
        ("2024-02-01", "2023-12-31 23:59", "2024-01-15T08:00:00Z"),
        ("01/02/2024", "31/12/2023", "15/01/2024"),
        ("2/1/24", "12/31/23", "1/15/24"),
        ("01.02.2024", "02.01.2023", "03.01.2024"),
        ("Feb-2024", "Dec-2023", "Jan-2024"),
        ("2024Q2", "2023Q4", "2024Q1"),
        ("2024-02", "2023-12", "2024-01"),
        ("10", "2", "9.5"),
    ],
)
def test_times_sort_as_time_does(times):
    table = read({"time": "t"}, t=cycled(*times))
    assert table.sides["time"][:3].argsort().tolist() == [1, 2, 0]
    assert table.skipped == {"t": "the time"}


@pytest.mark.parametrize(
    ("role", "values", "message"),
    [
        ("time", ("01/02/2024", "03/04/2024"), "row 1: .* day or the month"),
        ("time", ("2024-01-01", "soon"), "row 2: 'soon' is not a date"),
        ("time", ("2024-01-01", ""), "row 2: every row needs a time"),
        ("weight", (1, -2), "row 2: every row needs a weight of 0 or more"),
        ("weight", (1, "heavy"), "row 2: expected a number"),
        ("exposure", (1, -0.5), "'s', row 2: every row needs an exposure of 0 or more"),
        ("duration", (1, "NA"), "'s', row 2: every row needs a duration"),
        ("group", ("p1", ""), "row 2: every row needs a group"),
    ],
)
def test_unusable_side_columns(role, values, message):
    with pytest.raises(DataError, match=message):
        read({role: "s"}, s=cycled(*values))


def test_counts_need_exposure_and_cannot_be_negative():
    counted = {"exposure": "years", "task": "regression"}
    table = read(counted, y=cycled(0, 2), years=cycled(0, "0,5"))
    assert (table.sides["exposure"][:2].tolist(), table.skipped) == ([0, 0.5], {"years": "the exposure"})
    with pytest.raises(DataError, match="'years', row 2: there are events, but no exposure"):
        read(counted, y=cycled(0, 2), years=cycled(1, 0))
    with pytest.raises(DataError, match=r"'y', row 3: .* cannot be negative"):
        read({"task": "regression"}, y=cycled(0, 2, -1)).dataset(RateOutcome())


def test_groups_and_weights():
    table = read({"group": "g", "weight": "w"}, g=cycled("p1", "P1 ", "p2"), w=cycled("0,5", "2"))
    assert table.sides["group"][0] == table.sides["group"][1] != table.sides["group"][2]
    assert table.sides["weight"][:2].tolist() == [0.5, 2]


def test_parquet_keeps_its_own_types(tmp_path):
    pl.DataFrame(
        {
            "single": pl.Series(cycled(0.1, None, float("nan")), dtype=pl.Float32),
            "money": cycled(decimal.Decimal("1.234"), decimal.Decimal("0.100")),
            "flag": cycled(True, False),
            "zip": cycled("01234", "99999"),
            "day": cycled(datetime.date(2024, 1, 1), datetime.date(2024, 1, 2)),
            "tags": cycled(["a"], ["b"]),
            "card": cycled(2**62, 2**62 + 1),
            "rate": pl.Series(cycled(0.1, 2), dtype=pl.Float32),
            "coded": pl.Series(cycled(-999.9, 2, 3), dtype=pl.Float32),
            "wait": cycled(datetime.timedelta(1), datetime.timedelta(2)),
            "y": cycled(True, False, False),
        }
    ).write_parquet(path := tmp_path / "t.parquet")
    table = read_training(path, "y", categorical=["rate"], missing={"coded": ["-999.9"]})
    columns = table.columns.by_name
    assert (columns["card"].values, columns["rate"].values) == ([str(2**62), str(2**62 + 1)], ["0.1", "2"])
    assert table.count_missing("coded") == N / 3
    np.testing.assert_array_equal(columns["single"][:3], [float(np.float32(0.1)), np.nan, np.nan])
    assert (columns["money"][:2].tolist(), columns["flag"][:2].tolist()) == ([1.234, 0.1], [1, 0])
    assert columns["zip"].to_objects()[0] == "01234"
    assert table.skipped == {
        "day": "dates",
        "tags": "lists or binary data",
        "wait": "durations, which have no unit",
    }
    assert table.target.dtype == bool


def test_parquet_keeps_the_order_of_a_category(tmp_path):
    grade = pd.Categorical(cycled("c", "a"), ["c", "b", "a"], ordered=True)
    pd.DataFrame({"grade": grade, "y": cycled(0, 1)}).to_parquet(path := tmp_path / "t.parquet")
    assert read_training(path, "y").columns.orders == {"grade": ("c", "b", "a")}


def test_a_column_that_gives_the_answer_away_is_named():
    rng = np.random.default_rng(1)
    y = rng.choice(["a", "b"], N)
    honest = np.where(rng.random(N) < 0.8, y, "c").tolist()
    table = read(
        y=y.tolist(),
        after=((y == "a") + rng.random(N)).tolist(),
        word=np.char.upper(y).tolist(),
        honest=honest,
    )
    assert [notice.split("'")[1] for notice in spelled(leak_notices(table))] == ["after", "word"]
    values = rng.normal(size=N)
    table = read(
        y=values.tolist(), cents=(values * 100).tolist(), noisy=(values + rng.normal(size=N)).tolist()
    )
    assert [notice.split("'")[1] for notice in spelled(leak_notices(table))] == ["cents"]


def test_a_number_that_looks_like_a_missing_code_is_pointed_out(tmp_path):
    columns = {
        "bureau score": [-999, 480, 700, 655] * 10,
        "income": [-99, 0, 52000, 31000] * 10,
        "age": [999, 20, 45, 71] * 10,
        "percentile": [99, 3, 50, 80] * 10,
        "balance": [-999, -800, 4000, 20] * 10,
        "declared": [-999, 1, 2, 3] * 10,
        "y": ["a", "b"] * 20,
    }
    (path := tmp_path / "codes.csv").write_text(csv_text(list(columns), zip(*columns.values(), strict=True)))
    table = read_training(path, "y", missing={"declared": ["-999"]})
    advice = [notice.partition("--missing ")[2] for notice in spelled(table.notices)]
    assert advice == ["'bureau score=-999'.", "income=-99.", "age=999."]
    assert table.columns.by_name["age"][0] == 999


@pytest.mark.parametrize("name", ["cd4", "cd8", "NO", "index", "bar_code"])
def test_a_name_alone_makes_no_column_a_code_or_an_identifier(name):
    rng = np.random.default_rng(0)
    rows = zip(rng.integers(0, 350, 1000).tolist(), rng.integers(0, 2, 1000).tolist(), strict=True)
    table = read_training(csv_text(["y", name], [row[::-1] for row in rows]).encode(), "y")
    assert (list(table.columns.by_name), table.notices) == ([name], [])
