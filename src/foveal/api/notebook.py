"""Progress in a notebook, as one output that is updated in place. It needs no widgets."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from markupsafe import Markup
from rich.console import Console

from foveal.private import parts_of, with_names, without_names
from foveal.progress import Reporter

_SECONDS_BETWEEN = 0.2


def reporter_for_python(*, show_names: bool = False) -> Reporter:
    console = Console()
    return NotebookReporter(show_names=show_names) if console.is_jupyter else Reporter(console)


class NotebookReporter(Reporter):
    """Messages stay. Finished steps are folded away above the running step's bar.

    The output is saved with the notebook, so its messages have no names unless these are asked for.
    """

    def __init__(self, *, show_names: bool = False) -> None:
        from IPython.display import display

        super().__init__()
        self._show_names = show_names
        self._messages, self._finished, self._drawn = list[tuple[str, str]](), list[str](), 0.0
        self._output = display({"text/plain": "Starting"}, raw=True, display_id=True)

    @property
    def is_heard(self) -> bool:
        return True

    def say(self, text: str) -> None:
        self.answer("", text)

    def answer(self, verdict: str, reason: str) -> None:
        self._messages.append((self._shown(verdict), self._shown(reason)))
        self._draw()

    def _shown(self, text: str) -> str:
        return with_names(text) if self._show_names else without_names(parts_of(text))

    @contextmanager
    def task(self, title: str, total: float = 1) -> Iterator[Callable[[float], None]]:
        def show(done: float) -> None:
            if not done or time.monotonic() - self._drawn > _SECONDS_BETWEEN:
                self._draw(_bar(title, done / (total or 1)))

        started = time.monotonic()
        show(0)
        yield show
        self._finished.append(f"{title}: done in {time.monotonic() - started:.0f} s")
        self._draw()

    def _draw(self, running: str = "") -> None:
        page = Markup().join(_message(*pair) for pair in self._messages)
        if self._finished:
            bars = Markup().join(_bar(text, 1) for text in self._finished)
            folded = Markup("<details><summary>Finished steps: {}</summary>{}</details>")
            page += folded.format(len(self._finished), bars)
        said = (" ".join(filter(None, pair)) for pair in self._messages)
        plain = "\n".join([*self._finished, *said])
        self._output.update({"text/html": str(page + running), "text/plain": plain}, raw=True)
        self._drawn = time.monotonic()


def _bar(title: str, share: float) -> Markup:
    return Markup('<div><progress value="{:.3f}"></progress> {}</div>').format(share, title)


def _message(verdict: str, text: str) -> Markup:
    lead = Markup("<b>{}</b> ").format(verdict) if verdict else ""
    return Markup("<div>{}{}</div>").format(lead, text)
