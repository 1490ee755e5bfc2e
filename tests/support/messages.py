"""Errors and notices as the command line words them."""

import re
from contextlib import contextmanager

import pytest

from bitao import DataError
from bitao.cli.spelling import as_flag


def spelled(notices):
    return [notice if isinstance(notice, str) else notice.spelled(as_flag) for notice in notices]


@contextmanager
def refused(pattern):
    with pytest.raises(DataError) as caught:
        yield
    assert re.search(pattern, caught.value.spelled(as_flag))
