"""Messages and progress on standard error: a bar on a terminal, plain lines in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from photoz.core.errors import spell_options

log = logging.getLogger("photoz")

Item = TypeVar("Item")

SECONDS_BETWEEN_LINES = 10


def _spell(record: logging.LogRecord) -> bool:
    record.msg, record.args = spell_options(record.getMessage()), ()
    return True


log.addFilter(_spell)


def tracked(
    task: str, total: int | None, items: Iterable[Item], size: Callable[[Any], int] = len
) -> Iterator[Item]:
    """Pass items on while showing how far a task has got.

    Args:
        task: What to call it, such as "Predicting".
        total: The sum of all the items' sizes, or None if that is not known.
        items: What the task works through.
        size: How much an item counts for.
    """
    with progress(task, total) as advance:
        for item in items:
            yield item
            advance(size(item))


@contextmanager
def progress(task: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with each amount done. Silent unless `log` shows INFO."""
    if not log.isEnabledFor(logging.INFO):
        yield lambda amount: None
    elif sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as bar:
            handle = bar.add_task(task, total=total)
            yield lambda amount: bar.advance(handle, amount)
    else:
        done, shown = 0, time.monotonic()

        def advance(amount: int) -> None:
            nonlocal done, shown
            done += amount
            if time.monotonic() - shown > SECONDS_BETWEEN_LINES:
                shown = time.monotonic()
                log.info("%s: %s%s", task, f"{done:,}", f" of {total:,}" if total else "")

        yield advance
