"""Which columns of a manifest hold the labels."""

from dataclasses import dataclass
from pathlib import Path

from foveal.data.tables import Row, column_name
from foveal.errors import FovealError, suggest
from foveal.spelling import spelling_key
from foveal.tasks.labels import is_no_label
from foveal.tasks.multilabel import FLAGS, check_finding_names, findings_label

FINDING = "label_"
#: The columns that describe an image, and so cannot be its label.
ROLES = ("image", "frame", "patient", "eye", "split", "predicted", "dataset", "valid_area")
#: After `--label`, it stands for all findings together.
FINDINGS = "findings"


class UnknownLabel(FovealError):
    """The manifest lacks the column that `--label` names."""


def has_role(column: str) -> bool:
    return column in ROLES or column.startswith(("mask_", "map_"))


@dataclass(frozen=True)
class LabelColumns:
    """One column, a column for each finding, or none."""

    single: str = ""
    findings: tuple[str, ...] = ()

    @classmethod
    def of(cls, path: Path, rows: list[Row], named: str) -> "LabelColumns":
        """Find the columns of labels.

        `named` is the user's choice, if any. A column without any value counts as absent.
        """
        header = list(rows[0].cells)
        findings = tuple(column for column in header if column.startswith(FINDING))
        if named and not (findings and column_name(named) == FINDINGS and FINDINGS not in header):
            choices = [column for column in header if not has_role(column) or column == "eye"]
            for column in (column_name(named), FINDING + column_name(named)):
                if column in choices:
                    if column in findings:
                        _check_ticks(path, column, {spelling_key(r.cells[column]) for r in rows})
                    return cls(column)
            hint = suggest(named, choices) if choices else "Add it."
            raise UnknownLabel(f"{path} has no column '{named}' to take the labels from. {hint}")
        cells = {row.cells.get("label", "") for row in rows}
        if not named and any(cells) and not (findings and all(map(is_no_label, cells))):
            return cls("label")
        check_finding_names([column.removeprefix(FINDING) for column in findings])
        for column in findings:
            _check_ticks(path, column, {spelling_key(row.cells[column]) for row in rows})
        return cls(findings=findings)

    def read(self, cells: dict[str, str]) -> tuple[str, dict[str, bool | None]]:
        """Return a row's label, and its findings if it has those."""
        findings = {c.removeprefix(FINDING): _flag(c, cells[c]) for c in self.findings}
        return findings_label(findings) if findings else cells.get(self.single, ""), findings

    def others(self, cells: dict[str, str]) -> dict[str, str]:
        own = self.single, *self.findings
        return {
            name: cell for name, cell in cells.items() if name not in own and not has_role(name)
        }


def _flag(column: str, cell: str) -> bool | None:
    if (key := spelling_key(cell)) in FLAGS or is_no_label(cell):
        return FLAGS.get(key)
    raise FovealError(
        f"{column} is '{cell}'. Write 1 or 0, or leave it empty where it is unknown. If this one "
        f"column holds the labels, add --label {column}."
    )


def _check_ticks(path: Path, column: str, values: set[str]) -> None:
    missing = set(filter(is_no_label, values))
    if missing and {FLAGS.get(value) for value in values - missing} == {True}:
        raise FovealError(
            f"{path}: {column} has cells without a value, but no 0. Foveal reads those as unknown. "
            "Write 0 where the finding is absent."
        )
