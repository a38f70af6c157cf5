"""What a reader study is made of."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from foveal.errors import FovealError
from foveal.options import Options

CANNOT_ASSESS = "cannot-assess"
PRACTICE, SUPPLEMENTARY = "practice", "supplementary"  # the forms that every phase can have
#: What an arm of a study of decisions can show.
UNAIDED, ADVICE, MAP = ARMS = "unaided", "advice", "advice-and-map"
#: A practice item is not counted, and a repeat shows an earlier item again.
Kind = Literal["practice", "rated", "repeat"]
#: Why an answer was not kept. Each is also the name of the words that tell the reader.
Reason = Literal["conflict", "replaced", "final", "sitting_over", "too_early", "locked"]
Identifier = Annotated[str, Field(pattern=r"^[0-9a-f]{16,32}$")]


class Decisions(Options):
    """What is fixed for a study of decisions."""

    design: Literal["sequential", "crossed"]
    #: Between two sittings of the crossed design.
    washout_days: float | None
    #: What readers choose from. An answer holds a place in this list.
    classes: tuple[str, ...]
    #: Of two classes, the disease.
    positive: str


class Design(Options):
    """Fixed when the study is created."""

    id: str
    phase: str
    seed: int
    source: str
    model: str
    synthetic: bool
    methods: tuple[str, ...]
    controls: tuple[str, ...]
    #: For promotion: how many methods go on, how ties are broken, and the lot for the last resort.
    top: int
    ties: Literal["fewest-low", "all"]
    lot: tuple[str, ...]
    promoted_from: str = ""
    decisions: Decisions | None = None


@dataclass(frozen=True)
class Rater:
    name: str
    group: str = ""
    experience: str = ""


@dataclass(frozen=True, kw_only=True)
class StoredRater(Rater):
    id: int
    token: str | None
    offline_key: str


@dataclass(frozen=True)
class Item:
    """One page: a case, with the methods in the order of their panels."""

    case: int
    methods: tuple[str, ...]
    form: str
    kind: Kind
    arm: str = ""
    sitting: int = 1


class Answer(BaseModel):
    """An item's scores and comment after one change to the answer `previous`."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)

    item: Identifier
    id: Identifier
    previous: Identifier | None
    #: For each panel: 0 to 4, CANNOT_ASSESS, or None while it is unanswered.
    scores: list[Annotated[int, Field(ge=0, le=4)] | Literal["cannot-assess"] | None]
    comment: str = ""
    seconds: float = Field(ge=0, le=10**7)


@dataclass(frozen=True)
class StoredItem:
    """One rater's page, with what is known of its case, and its latest answer."""

    id: str
    rater: int
    place: int
    methods: list[str]
    form: str
    kind: Kind
    case: str
    dataset: str
    label: str
    diagnosis: str
    aspect: float
    answer: Answer | None
    saved_at: str
    arm: str
    sitting: int
    #: The width of the original file. It is 0 in a study that kept only smaller pictures.
    pixels: int

    @property
    def done(self) -> bool:
        return self.answer is not None and None not in self.answer.scores

    @property
    def is_practice(self) -> bool:
        return self.kind == "practice"

    @property
    def optional(self) -> bool:
        return self.form == SUPPLEMENTARY


@dataclass(frozen=True)
class Access:
    """What one rater may see now."""

    items: list[StoredItem]
    #: The ids of those items whose advice and maps must not be sent yet.
    withheld: frozenset[str] = frozenset()
    #: The sitting that is open, or else the next one. After the last, it is `sittings` + 1.
    sitting: int = 1
    sittings: int = 1
    #: Once a sitting is finished: until when it takes corrections, and when the next one opens.
    closes: datetime | None = None
    opens: datetime | None = None


class Refusal(FovealError):
    """A request that no page of Foveal's would make, with the HTTP status that says why."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
