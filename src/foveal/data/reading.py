"""Read many files on several threads."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from typing import TypeVar

from foveal.data.records import Record
from foveal.errors import collecting, raise_all
from foveal.progress import Reporter

T = TypeVar("T")
THREADS = min(8, cpu_count() or 1)
_AT_ONCE = 8 * THREADS


def read_all(
    reporter: Reporter, title: str, records: Sequence[Record], read: Callable[[int], T]
) -> Iterator[T]:
    """Yield `read` of each position in order, and then report all files that failed, together."""
    if not records:
        return
    problems: list[str] = []
    with ThreadPoolExecutor(THREADS) as pool, reporter.task(title, len(records)) as show:
        for start in range(0, len(records), _AT_ONCE):
            positions = range(start, min(start + _AT_ONCE, len(records)))
            for position, future in [(p, pool.submit(read, p)) for p in positions]:
                with collecting(problems, f"{records[position].origin}: "):
                    yield future.result()
                show(position + 1)
        raise_all(problems)
