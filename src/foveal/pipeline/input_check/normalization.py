"""Go on with an assumed normalization only if evidence speaks for it, and none for another."""

from foveal import how_to
from foveal.errors import FovealError
from foveal.models.declared import Source
from foveal.pipeline.input_check.labels import TOLERATED, Fit
from foveal.pipeline.input_check.order import is_order_assumed
from foveal.pipeline.input_check.statistics import FARTHEST, REFUTING_LEAD, confirms, distances
from foveal.pipeline.input_check.trial import FIRST, SURE, Trial
from foveal.pipeline.input_check.usual import Choice, choices

#: Without a batch norm, the sample doubles until no rival is in doubt.
_COUNTS = FIRST, 64, 128, 256, 512
#: A rival is dropped once it is so many standard errors short of mattering.
_SHORT = 2.5


class NormalizationCheck:
    """`run` returns a sentence that gives the evidence, or stops with the lines to paste."""

    def __init__(self, trial: Trial) -> None:
        self.trial, self.model = trial, trial.model
        self.assumed, self.others = choices(self.model.spec)

    def run(self) -> str:
        if fits := self._by_batch_norm():
            self._refuse_if_surely_beaten()
            return fits
        return self._by_labels()

    def refute(self) -> None:
        """Stop only at clear evidence against the range that the model is built for.

        That range needs no evidence of its own, but many a training rescales the pixels twice.
        """
        self._by_batch_norm(allowed=FARTHEST)
        self._refuse_if_surely_beaten()

    def _refuse_if_surely_beaten(self) -> None:
        if own := self.trial.fit(self.assumed.spec, FIRST):
            self._refuse_if_beaten(own, self._fits(self.others, FIRST), SURE)

    def _by_batch_norm(self, allowed: float = 0) -> str:
        """Return the evidence if the stored statistics confirm the assumption, and else nothing.

        Up to the `allowed` distance, it does not stop although another normalization is nearer.
        """
        if not (found := distances(self.trial, [one.spec.normalization for one in self.others])):
            return ""
        own, standardized, *others = found
        nearest, best = min(zip(others, self.others, strict=True), key=lambda pair: pair[0])
        if own > max(allowed, nearest + REFUTING_LEAD):
            raise self._stop(
                f"The statistics in its first batch norm fit {best.name} better than "
                f"{self.assumed.name} (a distance of {nearest:.2f} against {own:.2f}).",
                best,
            )
        if not confirms(own, nearest, standardized):
            return ""
        return (
            f"On {min(FIRST, self.trial.count)} images they fit the statistics in the model's "
            "first batch norm better than any other usual normalization (a distance of "
            f"{own:.2f} against {nearest:.2f})."
        )

    def _by_labels(self) -> str:
        rivals, own, total = self.others, None, len(self.trial.labels)
        for count in _COUNTS:
            if own := self.trial.fit(self.assumed.spec, count):
                fits = self._fits(rivals, count)
                # With all images there is no error. With too many to try, a doubt is enough.
                errors = 0 if count >= total else -1 if count == _COUNTS[-1] else SURE
                self._refuse_if_beaten(own, fits, errors)
                rivals = [one for one, fit in fits if fit.beats(own, -_SHORT)]
            if count >= total or (own and own.beats_chance and not rivals):
                break
        if not own:
            raise self._stop(
                "Neither a batch norm after its first layer nor differing labels can confirm one."
            )
        if not own.beats_chance:
            raise self._stop(
                f"The labels cannot confirm {self.assumed.name}, with which the model is not "
                f"clearly better than chance (an AUROC of {own.auroc:.2f} on {len(own.losses)} "
                "images)."
            )
        if own.is_far_off:
            raise self._stop(
                f"The labels cannot confirm {self.assumed.name}, with which the model's loss on "
                f"{len(own.losses)} images is {own.loss:.1f} times that of a constant answer."
            )
        return (
            f"On {len(own.losses)} labeled images, no other usual normalization gave an AUROC "
            f"that was higher by {TOLERATED}, or half the loss."
        )

    def _fits(self, rivals: list[Choice], count: int) -> list[tuple[Choice, Fit]]:
        fits = ((one, self.trial.rival_fit(one.spec, count)) for one in rivals)
        return [(one, fit) for one, fit in fits if fit]

    def _refuse_if_beaten(self, own: Fit, fits: list[tuple[Choice, Fit]], errors: float) -> None:
        if better := [(one, fit) for one, fit in fits if fit.beats(own, errors)]:
            best, fit = min(better, key=lambda pair: pair[1].loss)
            raise self._stop(
                f"On {len(own.losses)} labeled images it does better with {best.name} than with "
                f"{self.assumed.name} ({fit.against(own)}). Labels cannot tell which is right.",
                best,
            )

    def _stop(self, evidence: str, likely: Choice | None = None) -> FovealError:
        first, spec = likely or self.assumed, self.model.spec
        rest = (one for one in (self.assumed, *self.others) if one is not first)
        given = [key for key in ("mean", "std") if spec.source(key) is Source.GIVEN]
        instead = f", in place of your {given[0]}" if given else ""
        if spec.source("std") is Source.INFERRED:
            evidence = (
                f"It is built for {self.assumed.name}, but its training may have rescaled the "
                f"pixels once more. {evidence}"
            )
        lines = [
            f"Foveal does not know the normalization that {self.model.name} was trained with. "
            f"{evidence} Look it up in the training code. For {first.name}, add this "
            f"{how_to.where_to_paste()}{instead}:",
            first.lines,
            *(f"For {one.name}:\n{one.lines}" for one in rest),
            "Any other mean and std can be given too, for pixels from 0 to 1.",
        ]
        if is_order_assumed(spec):
            bgr = how_to.to_paste(channels="bgr").strip()
            lines[-1] += f" If the training had blue first, as from cv2.imread, also give {bgr}."
        if spec.source("size") is Source.ASSUMED:
            lines[-1] += f" {spec.size_sentence()} If it was trained at another, give size as well."
        return FovealError("\n".join(lines))
