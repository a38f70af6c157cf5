"""The files for a paper. The methods text and tables join what each kind of evidence brings."""

from collections.abc import Iterator
from pathlib import Path

from foveal.evidence.design.patients import Patients
from foveal.evidence.design.sentences import data_sentence
from foveal.evidence.focus.measure import FOCUS
from foveal.evidence.kinds import KINDS
from foveal.evidence.margin.tables import MARGIN
from foveal.evidence.shortcuts.tables import SHORTCUTS
from foveal.evidence.signs.tables import SIGNS
from foveal.evidence.stored import StoredStudy
from foveal.findings.checklists import Checklists
from foveal.findings.comparison.leader import Standings
from foveal.findings.facts import Facts
from foveal.findings.left_out import left_out_sentences
from foveal.findings.mailing.study import MailedStudy
from foveal.findings.model_card import model_cards
from foveal.findings.ranking import RANKING
from foveal.findings.ranking_views import advice_sentences, ranking_views
from foveal.findings.requirements import rule_sentences
from foveal.report.handout import write_handout
from foveal.report.submission import write_submission
from foveal.report.view import View
from foveal.report.wording import listed
from foveal.store.migrate import outdated_warning


def write_for_submission(study: MailedStudy, folder: Path) -> None:
    synthetic, standings = study.settings["synthetic"], Standings(study)
    views = _views(study, standings)
    write_submission(folder, methods_text(study, standings), views, synthetic=synthetic)
    write_handout(folder / "model-card", model_cards(study))
    write_handout(folder / "checklists", Checklists(study).pages())


def methods_text(study: StoredStudy, standings: Standings) -> list[str]:
    """Return its paragraphs: the data, each model, and the statistics."""
    paragraphs = [data_sentence(study)]
    for model in study.settings["models"]:
        kinds = (k for k in KINDS if k.ran_for(study, model["name"]))
        sentences = [s for kind in kinds for s in kind.model_sentences(study, model)]
        sentences += advice_sentences(study.table(RANKING, model=model["name"]))
        sentences += left_out_sentences(study, model["name"])
        paragraphs.append(" ".join(sentences))
    last = [sentence for kind in KINDS for sentence in kind.study_sentences(study)]
    last += standings.methods_sentences()
    return [*paragraphs, " ".join([*last, *rule_sentences(study), *_inference(study, standings)])]


def _inference(study: StoredStudy, standings: Standings) -> Iterator[str]:
    tables = {"margins": MARGIN, "signs": SIGNS, "a swap's effects": SHORTCUTS}
    from_t = [name for name, table in tables.items() if len(study.table(table))]
    if standings.pairs:
        from_t.append("differences between models")
    yield (
        f"The units of inference were {Patients(study).units}. The 95% intervals"
        f"{f', except those of {listed(from_t)},' if from_t else ''} come from "
        f"{study.settings['bootstrap_draws']:,} resamples of these units."
    )
    corrected = [
        table.columns
        for kind in KINDS
        for table in kind.tables
        if any(name.endswith("_holm") for name in table.columns) and len(study.table(table))
    ]
    if any("method" in columns for columns in corrected):
        once = "" if outdated_warning(study.root) else " Methods with identical maps counted once."
        yield (
            "For each model, data set and test, the methods' p-values were corrected over the "
            f"methods (Holm, 1979), and the controls' were not corrected.{once}"
        )


def _views(study: StoredStudy, standings: Standings) -> Iterator[View]:
    """Yield the tables of each kind of evidence, and then the verdicts that rest on them."""
    for kind in KINDS:
        yield from kind.study_views(study)
        for model, dataset in kind.subjects(study):
            yield from (view.about(model, dataset) for view in kind.views(study, model, dataset))
    yield from standings.views()
    for model, dataset in study.tested(FOCUS):
        for view in ranking_views(Facts(study, model, dataset)):
            yield view.about(model, dataset)
