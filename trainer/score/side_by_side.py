"""Whole fits on several threads at once: ours and scikit-learn's."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

from bitao.trainer.jobs import Job

T = TypeVar("T")


def side_by_side(
    works: Sequence[Callable[[], T]], n_at_once: int, report: Callable[[int, int], None]
) -> list[T]:
    """Their results, in order. Libraries get one thread, which gives the same bits on any machine."""
    libraries, results = ThreadpoolController(), list[T]()

    def run(work: Callable[[], T], job: Job) -> T:
        with job.interruptible(), libraries.limit(limits=1, user_api="openmp"):  # Each thread has its own.
            return work()

    # These two settings are the whole process's, so no thread may be the first to change them.
    with libraries.limit(limits=1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        report(0, len(works))
        for result in Job(n_at_once).on_threads([partial(run, work) for work in works]):
            results.append(result)
            report(len(results), len(works))
    return results
