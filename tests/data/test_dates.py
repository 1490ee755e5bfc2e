"""Every option that takes dates reads them alike."""

from datetime import datetime, timedelta

import numpy as np
import pytest

from bitao import DataError
from bitao.data.dataset import read_times
from bitao.data.files import csv_text, read_training
from bitao.data.files.typing.advice import date_notices
from bitao.evaluation.groups import named_groups
from support.messages import spelled

MOMENTS = [datetime(2023, 11, 20, 9, 30) + timedelta(days=3 * n, hours=n % 9) for n in range(30)]


def read(texts, **options):
    rows = [(text, n % 7, n % 2) for n, text in enumerate(texts)]
    return read_training(csv_text(["day", "x", "y"], rows).encode(), "y", **options)


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y-%m-%dT%H:%M:%S+02:00",
        "%Y%m%d",
        "%d/%m/%Y",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y",
        "%d-%b-%y",
        "%B %d, %Y",
        "%d%b%Y",
    ],
)
def test_time_and_by_agree_with_the_calendar(form):
    texts = [moment.strftime(form) for moment in MOMENTS]
    assert (np.diff(read(texts, time="day").sides["time"]) > 0).all()
    assert (np.diff(read_times(texts, 30)) > 0).all()
    months = named_groups("day", np.array(texts, object))
    assert months.to_objects().tolist() == [f"{moment:%Y-%m}" for moment in MOMENTS]


def test_zones_and_halves_of_the_day_are_put_in_order():
    texts = ["2024-01-13 12:10 AM", "2024-01-13T09:00+05:30", "2024-01-13 04:00Z", "2024-01-13 1:00 pm"]
    assert np.diff(read_times(texts, 4)).tolist() == [12_000, 1800, 32_400]


def test_a_column_with_two_readings_is_refused_by_both():
    texts = np.array(["01/02/2024", "01/03/2024"], object)
    for reading in (lambda: read_times(texts, 2), lambda: named_groups("day", texts)):
        with pytest.raises(DataError, match="either the day or the month"):
            reading()


def test_a_skipped_date_suggests_time():
    texts = [f"{moment:%Y-%m-%d}" for moment in MOMENTS]
    assert "pass --time day " in spelled(date_notices(read(texts)))[0]
    assert not date_notices(read(texts, time="day"))
