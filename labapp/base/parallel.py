"""Work done a little ahead of its use, on threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from labapp.base.progress import with_current_listener

_MAX_THREADS = 8  # Each holds a result in memory.


def thread_count() -> int:
    """Give the number of threads on which `ahead` works."""
    return min(os.cpu_count() or 1, _MAX_THREADS)


def ahead[A, B](function: Callable[[A], B], items: Iterable[A]) -> Iterator[B]:
    """Map `function` over items on threads, in order and in bounded memory.

    `Executor.map` would take in all the items at once.
    """
    threads = thread_count()
    work = with_current_listener(function)
    pending: deque[Future[B]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def copies[A](items: Iterator[A], count: int) -> list[Iterator[A]]:
    """Split an iterator into several, letting go of each item once all have had it.

    `itertools.tee` holds on to 57 at a time.
    """
    queues: list[deque[A]] = [deque() for _ in range(count)]

    def copy(own: deque[A]) -> Iterator[A]:
        while True:
            if not own:
                try:
                    item = next(items)
                except StopIteration:
                    return
                for queue in queues:
                    queue.append(item)
            yield own.popleft()

    return [copy(queue) for queue in queues]
