"""Which of a study's models is the best, in a few sentences for the first screen."""

from contextlib import suppress

from foveal.errors import FovealError
from foveal.evidence.stored import EVALUATIONS
from foveal.findings.comparison.entrant import Entrant
from foveal.findings.comparison.pair import Pair
from foveal.findings.mailing.study import MailedStudy
from foveal.findings.scores import Scores
from foveal.report.wording import listed

_MOST_SENTENCES = 4


def leads(study: MailedStudy) -> list[str]:
    """Set the model with the highest main metric against each other. Its closest rival decides."""
    ranked, pairs = _by_main_metric(study), []
    for other in ranked[1:]:
        with suppress(FovealError):  # a study's models need not share images or classes
            pairs.append(Pair(ranked[0], other))
    if not pairs:
        return []
    if rivals := [pair for pair in pairs if pair.better != "a"]:
        rival = min(rivals, key=lambda pair: pair.better != "b")
        said = [rival.verdict(rival.deciding), *(f"Warning: {one}" for one in rival.warnings)]
        if not rival.better:
            said += [rival.verdict(on) for on in rival.sets[1:] if on.better]
        return said[:_MOST_SENTENCES]
    said = [pairs[0].verdict(pairs[0].deciding)]
    if len(pairs) > 1:
        said[0] += f" It also beats {listed(pair.b.name for pair in pairs[1:])}."
    warnings = dict.fromkeys(warning for pair in pairs for warning in pair.warnings)
    return [*said, *(f"Warning: {warning}" for warning in warnings)][:_MOST_SENTENCES]


def _by_main_metric(study: MailedStudy) -> list[Entrant]:
    """Rank the models on the first data set that has a main metric for several, internal if any."""
    tested = study.stored.table(EVALUATIONS).query("role != 'part'")
    tested = tested.sort_values("role", ascending=False, kind="stable")
    for dataset, rows in tested.groupby("dataset", sort=False):
        scores = {model: Scores(study.stored, model, dataset).main for model in rows.model}
        if len(models := [model for model, score in scores.items() if score]) > 1:
            models.sort(key=lambda model: -scores[model].value)
            return [Entrant(study, model, study.shown_model(model)) for model in models]
    return []
