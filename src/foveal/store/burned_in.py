"""Foveal 0.1.0 stored pictures with burned-in text, and only warned of them."""

from pathlib import Path

from foveal.errors import FovealError

_WARNING = "that text is burned in"


def refuse_burned_in_text(root: Path) -> None:
    """Stop if the results folder holds such pictures. Later releases never store them unasked."""
    notes = root / "tables" / "notes.csv"
    if notes.is_file() and _WARNING in notes.read_text(encoding="utf-8"):
        raise FovealError(
            f"{root} holds pictures whose DICOM header says that text is burned in, which may name "
            "the patient. So does its report.html. Run the study again with a crop, as in "
            "--crop top=0.08. If you have looked, and the text names nobody, add "
            "--allow-burned-in-text to this command."
        )
