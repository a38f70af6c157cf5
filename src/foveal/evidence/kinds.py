"""Every kind of evidence, in the order in which they are tabulated and shown."""

from foveal.evidence.anatomy.evidence import Anatomy
from foveal.evidence.automatic.evidence import AutomaticMasks
from foveal.evidence.base import Evidence
from foveal.evidence.by_patient.evidence import ByPatient
from foveal.evidence.cup_ratio.evidence import CupRatio
from foveal.evidence.decisions.evidence import Decisions
from foveal.evidence.design.evidence import Design
from foveal.evidence.faithfulness.evidence import Faithfulness
from foveal.evidence.focus.evidence import Focus
from foveal.evidence.known_answer.evidence import KnownAnswer
from foveal.evidence.localization.evidence import Localization
from foveal.evidence.margin.evidence import Margin
from foveal.evidence.mask_check.evidence import MaskCheck
from foveal.evidence.occlusion.evidence import Occlusion
from foveal.evidence.performance.evidence import Performance
from foveal.evidence.ratings.evidence import Ratings
from foveal.evidence.remedies.evidence import Remedies
from foveal.evidence.robustness.evidence import Robustness
from foveal.evidence.sanity.evidence import Sanity
from foveal.evidence.shortcuts.evidence import Shortcuts
from foveal.evidence.signs.evidence import Signs
from foveal.evidence.subgroups.evidence import Subgroups

KINDS: list[Evidence] = [
    Design(),
    Performance(),
    ByPatient(),
    Subgroups(),
    Robustness(),
    Margin(),
    KnownAnswer(),
    MaskCheck(),
    Shortcuts(),
    Remedies(),
    AutomaticMasks(),
    Anatomy(),
    Localization(),
    Focus(),
    Faithfulness(),
    Sanity(),
    Occlusion(),
    Signs(),
    CupRatio(),
    Decisions(),
    Ratings(),
]
#: These read no mask, so a model's rows can be made before its anatomy is found.
FROM_PREDICTIONS = Design, Performance, ByPatient, Subgroups
