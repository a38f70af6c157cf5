"""The comparison of two models in one or two results folders, as a Python object."""

import textwrap
from pathlib import Path

from markupsafe import Markup

from foveal.errors import FovealError, suggest
from foveal.evidence.stored import StoredStudy
from foveal.findings.comparison.account import DIFFERENCES, DISAGREEMENTS, Account
from foveal.findings.comparison.entrant import Entrant
from foveal.findings.comparison.pair import Pair
from foveal.findings.mailing.study import MailedStudy
from foveal.findings.tabulate import complete_older_folder
from foveal.report.wording import listed
from foveal.store.exports import write_exports


class Comparison:
    """What `foveal.compare` returns. It shows case numbers, and only its tables name images."""

    def __init__(self, pair: Pair) -> None:
        self._account = account = Account(pair)
        #: "a", "b", or None if neither is clearly better.
        self.better = pair.better
        #: The data set that decides, and the sentences that speak against the winner.
        self.dataset, self.warnings = pair.deciding.dataset, pair.warnings
        self.tables = {"differences": account.differences, "disagreements": account.disagreements}
        is_synthetic = any(one.study.settings["synthetic"] for one in (pair.a, pair.b))
        self._title = "Which is better?" + (" (synthetic data)" if is_synthetic else "")

    def save(self, folder: str | Path) -> None:
        """Write both tables as CSV files. Only those of an earlier comparison are replaced."""
        files = {
            Path(folder).expanduser() / str(table): table.as_csv(self.tables[table.name])
            for table in (DIFFERENCES, DISAGREEMENTS)
        }
        write_exports(files, "comparison")

    def __repr__(self) -> str:
        lines = [self._title, *map(_wrapped, self._account.lead)]
        for heading, numbers, sentences in self._account.sections():
            lines += ["", heading, textwrap.indent(numbers.to_string(), "  ")]
            lines += map(_wrapped, sentences)
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        paragraph, bold = Markup("<p>{}</p>").format, Markup("<p><b>{}</b></p>").format
        parts = [bold(self._title), *map(paragraph, self._account.lead)]
        for heading, numbers, sentences in self._account.sections():
            parts += [bold(heading), Markup(numbers.to_html(border=0)), *map(paragraph, sentences)]
        return str(Markup().join(parts))


def compare_folders(
    a: Path, b: Path | None, model_a: str | None, model_b: str | None, *, show_names: bool
) -> Comparison:
    """Compare a model of each folder, or two models of one."""
    first = _opened(a, show_names=show_names)
    if b is not None and b.expanduser().resolve() != first.root:
        second = _opened(b, show_names=show_names)
        entrants = []
        for side, study, model in ("a", first, model_a), ("b", second, model_b):
            model = _chosen(study, _models(study), model, side)
            entrants.append(Entrant(study, model, f"{side.upper()} ({study.shown_model(model)})"))
        return Comparison(Pair(*entrants))
    models = _models(first)
    if len(models) == 1 and b is None:
        raise FovealError(f"{a} holds only one model. Give a second results folder.")
    if len(models) == 2 and not model_a:
        model_a = next(name for name in models if name != first.stored_names(model_b or "")[0])
    model_a = _chosen(first, models, model_a, "a")
    others = [name for name in models if name != model_a] or models
    model_b = _chosen(first, models if model_b else others, model_b, "b")
    names = first.shown_model(model_a), first.shown_model(model_b)
    if model_a == model_b:
        names = f"A ({names[0]})", f"B ({names[1]})"
    return Comparison(Pair(Entrant(first, model_a, names[0]), Entrant(first, model_b, names[1])))


def _opened(folder: Path, *, show_names: bool) -> MailedStudy:
    stored = StoredStudy.open(folder.expanduser().resolve())
    complete_older_folder(stored)
    return MailedStudy(stored, show_names=show_names)


def _models(study: MailedStudy) -> list[str]:
    return [model["name"] for model in study.stored.settings["models"]]


def _chosen(study: MailedStudy, models: list[str], given: str | None, side: str) -> str:
    """Return a model's stored name. It may be given as the report calls it."""
    if not given and len(models) > 1:
        raise FovealError(
            f"{study.root} holds several models. Name {listed(models, 'or')} with "
            f"--model-{side}, or in Python with model_{side}."
        )
    if (name := study.stored_names(given)[0] if given else models[0]) not in models:
        raise FovealError(f"{study.root} has no model '{name}'. {suggest(name, models)}")
    return name


def _wrapped(text: str) -> str:
    return textwrap.fill(
        text, 96, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False
    )
