"""All that one source lists, with what was guessed about it."""

from dataclasses import dataclass, field
from pathlib import Path

from foveal.data.records import Record
from foveal.private import private


@dataclass(frozen=True)
class Choice:
    """One of the labels that a public data set offers."""

    #: After `--label`, and among a record's `columns`.
    name: str
    #: After `--task`.
    kind: str
    meaning: str
    #: The publisher's name for it, if that is another.
    heading: str = ""


@dataclass
class Listing:
    """What was found in a manifest or a folder. A problem stops a run, and a note does not."""

    layout: str
    records: list[Record] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    #: How it was read, for the user to confirm.
    matched: list[str] = field(default_factory=list)
    #: Settings that the layout implies. A study file's own outrank them.
    mask_codes: dict[str, list[int]] = field(default_factory=dict)
    leave_out: list[str] = field(default_factory=list)
    #: If no image has a label: that fact and its remedy. It stops only a training.
    no_labels: str = ""
    #: Whether the user has said where the patients are, or that there are none.
    patients_declared: bool = False
    #: What may name the patients, and how to answer. It stops a study, since they could leak.
    patient_question: str = ""
    #: The labels that the layout offers, and the one that the user chose.
    choices: list[Choice] = field(default_factory=list)
    chosen: Choice | None = None
    #: If the labels are one finding's flags, its name.
    finding: str = ""
    #: What `foveal init` writes into the study file, beyond that.
    usual_kind: str = ""
    has_lesions: tuple[str, ...] = ()
    is_fundus: bool = False
    #: Files that no record has, and that need no further warning.
    accounted_for: set[Path] = field(default_factory=set)

    def guesses(self, source: Path) -> str:
        return "\n  ".join([f"Read {private(source)} as {self.layout}.", *self.matched])
