"""Is any of several models fit for another clinic? This joins their answers on accuracy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from foveal.findings.first_screen import Answers
from foveal.report.finding import NO, NOT_TESTED, YES
from foveal.report.sentences import Sentences

_MOST_SETS = 3


@dataclass(frozen=True)
class OtherClinics(Sentences):
    answers: Sequence[Answers]

    def sentences(self) -> Iterator[str]:
        """Yield a verdict on each of the first external sets that have labels."""
        tested = [
            own
            for own in self.answers
            if own.is_external and own.rows["accuracy"].answer != NOT_TESTED
        ]
        for dataset in list(dict.fromkeys(own.dataset for own in tested))[:_MOST_SETS]:
            each = [own for own in tested if own.dataset == dataset]
            worse = [own.model for own in each if own.accuracy.is_worse_than_inside]
            yield self.say(
                "on_one_set",
                dataset=dataset,
                fit=[own.model for own in each if own.rows["accuracy"].answer == YES],
                all_fail=all(own.rows["accuracy"].answer == NO for own in each),
                worse=worse,
                all_worse=len(worse) == len(each) > 1,
            )
