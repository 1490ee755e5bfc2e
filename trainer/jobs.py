"""Running a fit's work on threads or a cluster, so that Ctrl-C stops it at once."""

import ctypes
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import count
from typing import TypeVar

import joblib
import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Job:
    n_threads: int
    # The kernels poll both: they cannot see Python's signals, and they take over the threads of ended works.
    stop: NDArray[np.uint8] = field(default_factory=lambda: np.zeros(1, np.uint8))
    n_sharing: NDArray[np.int32] = field(default_factory=lambda: np.ones(1, np.int32))
    # The threads that are inside other people's code, which polls nothing.
    _abroad: set[int] = field(default_factory=set)

    def check(self) -> None:
        if self.stop[0]:
            raise InterruptedError("The fit was stopped.")

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Inside, a stop is raised in this thread between any two lines, as Ctrl-C is in the main one."""
        self._abroad.add(threading.get_ident())
        try:
            self.check()
            yield
        finally:
            self._abroad.discard(threading.get_ident())

    def run(self, work: Callable[["Job"], T]) -> T:
        """Work on another thread, leaving this one free to hear Ctrl-C.

        OpenMP's threads also end with that thread, so a later fork is safe.
        """
        (result,) = self.on_threads([work])
        return result

    def run_each(self, works: Sequence[Callable[["Job"], T]]) -> Iterator[T]:
        """Work side by side, on the joblib backend that is configured or else on threads."""
        backend, n_jobs = joblib.parallel.get_active_backend(prefer="threads")
        # joblib looks for its threads' results only every 10 ms, which is longer than a small fold takes.
        if getattr(backend, "supports_sharedmem", False):
            return self.on_threads(works)
        job = replace(self, n_sharing=np.array([len(works)], np.int32))
        parallel = joblib.Parallel(n_jobs or -1, prefer="threads", batch_size=1, return_as="generator")
        return parallel(joblib.delayed(job.run)(work) for work in works)

    def on_threads(self, works: Sequence[Callable[["Job"], T]]) -> Iterator[T]:
        """Work side by side in this process, and give the results in order."""
        job = replace(self, n_sharing=self.n_sharing * len(works))

        ended = count(1)

        def leave(_: Future[T]) -> None:
            job.n_sharing[0] = self.n_sharing[0] * (len(works) - next(ended))

        pool = ThreadPoolExecutor(self.n_threads)
        try:
            futures = [pool.submit(work, job) for work in works]
            for future in futures:
                future.add_done_callback(leave)
            for future in futures:
                while not wait([future], timeout=0.2).done:
                    pass
                yield future.result()
        except BaseException:
            self.stop[0] = True
            for thread in self._abroad - {threading.get_ident()}:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(thread), ctypes.py_object(KeyboardInterrupt)
                )
            pool.shutdown(wait=False, cancel_futures=True)
            raise
        pool.shutdown()


_controller = cache(ThreadpoolController)


def one_blas_thread() -> AbstractContextManager[object]:
    """BLAS's sums depend on its threads, and our file must not. Its limit is the whole process's."""
    return _controller().limit(limits=1, user_api="blas")


def thread_count(n_jobs: int | None) -> int:
    """By default all cores, or this worker's share of them inside a parallel grid search."""
    if n_jobs is not None:
        return min(n_jobs, joblib.cpu_count()) if n_jobs > 0 else max(joblib.cpu_count() + 1 + n_jobs, 1)
    # joblib tells a worker process its share through this variable, and a worker thread by nesting.
    if (limit := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return max(int(limit), 1)
    return 1 if joblib.parallel.get_active_backend()[0].nesting_level else joblib.cpu_count()
