"""Is any of several models fit for another clinic? This joins their answers on accuracy."""

from collections.abc import Iterator
from dataclasses import dataclass

from foveal.evidence.stored import EVALUATIONS, StoredStudy
from foveal.findings.decide import FINDINGS
from foveal.findings.facts import Facts
from foveal.findings.questions.accuracy import Accuracy
from foveal.report.finding import NO, NOT_TESTED, YES
from foveal.report.sentences import Sentences

_MOST_SETS = 3


@dataclass(frozen=True)
class OtherClinics(Sentences):
    study: StoredStudy

    def sentences(self) -> Iterator[str]:
        """Yield a verdict on the external sets that have labels, the worst first."""
        external = self.study.table(EVALUATIONS, role="external")[["model", "dataset"]]
        rows = self.study.table(FINDINGS, question="accuracy").merge(external)
        sets = [own for _, own in rows[rows.answer != NOT_TESTED].groupby("dataset", sort=False)]
        sets.sort(key=lambda own: ((own.answer == YES).sum(), -(own.answer == NO).sum()))
        for each in sets[:_MOST_SETS]:
            dataset = each.dataset.iloc[0]
            worse = [
                model
                for model in each.model
                if Accuracy(Facts(self.study, model, dataset)).is_worse_than_inside
            ]
            yield self.say(
                "on_one_set",
                dataset=dataset,
                fit=list(each.model[each.answer == YES]),
                all_fail=bool((each.answer == NO).all()),
                worse=worse,
                all_worse=len(worse) == len(each) > 1,
            )
        if others := [own.dataset.iloc[0] for own in sets[_MOST_SETS:]]:
            yield self.say("others", names=others)
