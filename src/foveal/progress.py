"""Tell the user what is running."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.text import Text

from foveal.private import with_names


class Reporter:
    """Prints messages and progress bars."""

    def __init__(self, console: Console | None = None) -> None:
        """Without a console, it is silent and can be sent to a worker."""
        self.console = console

    @property
    def is_heard(self) -> bool:
        return self.console is not None

    def say(self, text: str) -> None:
        if self.console:
            self.console.print(with_names(text), markup=False, highlight=False, soft_wrap=True)

    def answer(self, verdict: str, reason: str) -> None:
        """Show an answer, set off from the messages."""
        if self.console:
            line = Text.assemble((with_names(verdict), "bold"), " ", with_names(reason))
            self.console.print(line, soft_wrap=True)

    @contextmanager
    def task(self, title: str, total: float = 1) -> Iterator[Callable[[float], None]]:
        """Show a bar, which the yielded function sets. A log gets one line in its place."""
        started = time.monotonic()
        text = TextColumn("{task.description}", markup=False)
        columns = text, BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
        silent = not (self.console and self.console.is_terminal)
        with Progress(*columns, console=self.console, transient=True, disable=silent) as bars:
            bar = bars.add_task(title, total=total)
            yield lambda done: bars.update(bar, completed=done)
        if silent:
            self.say(f"{title}: done in {time.monotonic() - started:.0f} s")
