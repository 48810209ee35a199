"""The threads and the memory that calls may use.

The settings go wherever scikit-learn's own do: they belong to a thread, and its `Parallel` hands them to joblib's
workers. It hands over nothing but its own configuration and refuses unknown keys, so ours ride on one of its numbers.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import sklearn
import threadpoolctl

from . import _native
from ._checks import refusal, whole
from ._defaults import as_default, is_given


@dataclass(frozen=True)
class _Settings:
    """What was asked for; `None` stands for the default."""

    threads: int | None = None
    memory: int | None = None
    is_in_block: bool = False


class _Carrier(int):
    """scikit-learn's value for `_KEY`, which it is to every use of theirs, with our settings attached."""

    settings: _Settings | None
    #: Whether this process has made or unpickled one. Until then a single row's prediction need not look.
    exists = False

    def __new__(cls, value: int) -> Self:
        cls.exists = True
        return super().__new__(cls, value)


_KEY = "pairwise_dist_chunk_size"
#: What the main thread's `set_config` asked for. Threads without settings of their own follow it.
_fallback = _Settings()


def _own() -> _Settings | None:
    return getattr(sklearn.get_config()[_KEY], "settings", None)


def _adopt(settings: _Settings | None) -> None:
    carrier = _Carrier(sklearn.get_config()[_KEY])
    carrier.settings = settings
    sklearn.set_config(**{_KEY: carrier if settings else int(carrier)})


def _changed(threads: int | None, memory: int | None, *, opens_block: bool) -> _Settings:
    now = _own() or _fallback
    return _Settings(
        now.threads if threads is None else whole("threads", threads),
        now.memory if memory is None else whole("memory", memory),
        now.is_in_block or opens_block,
    )


class _ThreadLimit(threadpoolctl.LibController):
    """Shows Mercer to threadpoolctl. Its limit is the whole process's, like that of a BLAS."""

    user_api = internal_api = "mercer"
    filename_prefixes = (os.path.basename(os.path.realpath(_native.__file__)).lower(),)
    check_symbols = ("mercer_python_module",)

    # joblib and Dask set this variable in their workers, so that together they use each core once.
    _share = os.environ.get("OMP_NUM_THREADS", "")
    limit: int = as_default(int(_share) if _share.isdecimal() and int(_share) > 0 else _native.default_resources()[0])

    def get_num_threads(self) -> int:
        return _ThreadLimit.limit

    def set_num_threads(self, num_threads: int) -> None:
        _ThreadLimit.limit = num_threads if num_threads > 0 else 1

    def get_version(self) -> str:
        return _native.VERSION


threadpoolctl.register(_ThreadLimit)


def resources() -> tuple[int, int | None]:
    """The threads, and the memory if it was set. The native module asks before each job."""
    if not _Carrier.exists:
        return _ThreadLimit.limit, None
    settings, limit = _own() or _fallback, _ThreadLimit.limit
    threads = settings.threads or limit
    return min(threads, limit) if is_given(limit) else threads, settings.memory


def get_config() -> dict[str, int]:
    """The current `threads`, and the `memory` budget of one call in bytes."""
    threads, memory = resources()
    return {"threads": int(threads), "memory": memory or _native.default_resources()[1]}


def set_config(*, threads: int | None = None, memory: int | None = None) -> None:
    """Changes the settings of this thread, and of the joblib workers that scikit-learn starts from it.

    Threads that have set nothing follow the main thread's `set_config`. Results do not depend on `threads`.
    """
    global _fallback
    settings = _changed(threads, memory, opens_block=False)
    _adopt(settings)
    if not settings.is_in_block and threading.current_thread() is threading.main_thread():
        _fallback = settings


@contextmanager
def config_context(*, threads: int | None = None, memory: int | None = None) -> Iterator[None]:
    """Changes the settings of this thread and its workers, and of no other, until the block ends."""
    before = _own()
    _adopt(_changed(threads, memory, opens_block=True))
    try:
        yield
    finally:
        _adopt(before)


def using_jobs(n_jobs: Any) -> AbstractContextManager[None]:
    """A block with `n_jobs` threads. As in joblib, -1 is all of them and -2 all but one."""
    if n_jobs is None:
        return nullcontext()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise refusal("n_jobs", "None or a whole number other than 0", n_jobs)
    count = int(n_jobs)
    return config_context(threads=count if count > 0 else max(resources()[0] + 1 + count, 1))
