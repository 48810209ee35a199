"""The threads and the memory that the process's calls may use."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from . import _native
from ._checks import whole


def get_config() -> dict[str, int]:
    """The current `threads`, and the `memory` budget of one call in bytes."""
    threads, memory = _native.resources()
    return {"threads": threads, "memory": memory}


def set_config(*, threads: int | None = None, memory: int | None = None) -> None:
    """Changes the settings of the whole process. Results do not depend on `threads`."""
    now = get_config()
    _native.set_resources(
        now["threads"] if threads is None else whole("threads", threads),
        now["memory"] if memory is None else whole("memory", memory),
    )


@contextmanager
def config_context(*, threads: int | None = None, memory: int | None = None) -> Iterator[None]:
    """Like `set_config`, until the block ends."""
    before = get_config()
    set_config(threads=threads, memory=memory)
    try:
        yield
    finally:
        set_config(**before)


# joblib and Dask set this in their workers, so that together they use each core once.
_share = os.environ.get("OMP_NUM_THREADS", "")
if _share.isdecimal() and int(_share) > 0:
    set_config(threads=int(_share))
