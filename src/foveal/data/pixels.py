"""How a data set's files become pictures that a model and people may see.

Two things cannot be told from one file: which stored value is white, and whether text that is
burned in names a patient. Where they are in doubt, the user must say.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from pydantic import field_validator

from foveal.data.formats import open_file
from foveal.data.formats.base import ImageFile, PixelRange, Span
from foveal.data.images.crop import Crop
from foveal.data.records import Record
from foveal.errors import FovealError, counted, raise_all
from foveal.options import Options

#: Files that reach no more than this share of their scale fit into two bits fewer.
_DIM = 0.25
#: Resampling overshoots by up to this share of the scale, and nothing is lost by clipping that.
_OVERSHOOT = 0.05


class PixelSettings(Options):
    crop: Crop = Crop()
    #: The stored values that are black and white, in files with more than 8 bits.
    pixel_range: PixelRange | None = None
    #: The user has looked at the pictures that DICOM flags, and their text names nobody.
    allow_burned_in_text: bool = False

    @field_validator("pixel_range")
    @classmethod
    def _ascending(cls, ends: PixelRange | None) -> PixelRange | None:
        if ends and ends[0] >= ends[1]:
            raise ValueError("give black first and then white, as in [0, 4095].")
        return ends

    def applied_to(self, record: Record) -> Record:
        return replace(record, crop=self.crop, pixel_range=self.pixel_range)

    def withholds(self, file: ImageFile) -> bool:
        """Return whether the file's pictures must not be shown to anybody."""
        return file.burned_in and not (self.crop or self.allow_burned_in_text)

    def checked(self, records: Sequence[Record]) -> list[Record]:
        """Apply these settings to the records, for a command that does not run the checks."""
        withheld, spans = list[str](), dict[str, dict[str, Span]]()
        for record in {record.path: record for record in records}.values():
            with suppress(FovealError):  # a damaged file is reported when its picture is needed
                if self.withholds(file := open_file(record.path)):
                    withheld.append(record.image)
                if not self.pixel_range and file.span:
                    spans.setdefault(record.dataset, {})[record.image] = file.span
        unscaled = [problem for own in spans.values() for problem in scale_problems(own)]
        raise_all([*text_problems(withheld), *unscaled])
        return [self.applied_to(record) for record in records]


def text_problems(withheld: Sequence[str]) -> list[str]:
    return [
        f"{cause} It may name the patient, so Foveal shows it to nobody. Cut it off with "
        "crop = { top = 0.08 } under [[datasets]], with --crop top=0.08, or in foveal.audit with "
        'settings={"dataset": {"crop": {"top": 0.08}}}. If you have looked, and the text names '
        "nobody, set allow_burned_in_text to true there, or add --allow-burned-in-text."
        for cause in counted(withheld, "images say that text is burned in")
    ]


def scale_problems(spans: Mapping[str, Span]) -> list[str]:
    """Report one problem, unless these files of a data set all point to the same scale."""
    if not (lit := {name: span for name, span in spans.items() if span.lowest or span.peak}):
        return []
    darkest, *_, brightest = 2 * sorted(lit, key=lambda name: lit[name].scale[::-1])
    lowest, peak = min(s.lowest for s in lit.values()), max(s.peak for s in lit.values())
    black, white = lit[brightest].scale
    if lit[darkest].scale != (black, white):
        ends = (f"{lit[n].lowest:g} to {lit[n].peak:g} in {n}" for n in (darkest, brightest))
        cause = f"Their values run from {', and from '.join(ends)}, which suggests two scales."
    elif peak - black <= _DIM * (white - black) or lowest < black - _OVERSHOOT * (white - black):
        cause = f"Their values run from {lowest:g} to {peak:g}, which fits no usual scale."
    else:
        return []
    low, high = (f"{end:g}" for end in _likely_range(list(lit.values()), lowest, peak))
    return [
        f"Files such as {brightest} have more than 8 bits, and do not say which value is white. "
        f"{cause} Give the device's values for black and white, as in pixel_range = [{low}, "
        f"{high}] under [[datasets]], --pixel-range {low} {high}, or in foveal.audit "
        f'settings={{"dataset": {{"pixel_range": [{low}, {high}]}}}}. Files from devices with '
        "different bit depths belong in different data sets."
    ]


def _likely_range(spans: Sequence[Span], lowest: float, peak: float) -> PixelRange:
    """Return the fewest bits that hold whole numbers from 0, and else the values' own ends."""
    if lowest >= 0 and float(peak).is_integer() and not any(span.scale[0] for span in spans):
        return 0, 2 ** int(peak).bit_length() - 1
    return lowest, max(peak, lowest + 1e-3)
