"""A quick sample of `benchmarks/answers`: audits of real pictures, by models of known truth."""

from collections import Counter
from itertools import product

import pytest

from benchmarks.answers import held_out, mended, truths
from benchmarks.answers.cells import MASKS, SIZES, Cell, answers, grid
from benchmarks.answers.eyes import Pools
from benchmarks.answers.grading import grade

KINDS = {kind.name: kind for kind in (*mended.KINDS, *held_out.KINDS)}


class SamePatients(Pools):
    """Every kind takes the same first patients, so that few pictures are segmented."""

    def eyes(self, pool, seed):
        return super().eyes(pool, 0)


@pytest.fixture(scope="module")
def pools(real_data, tmp_path_factory):
    return SamePatients(real_data, tmp_path_factory.mktemp("answers"))


@pytest.mark.parametrize(
    ("name", "masks", "questions"),
    [
        ("pallor-moves-color", "automatic", ["accuracy", "anatomy", "shortcut"]),
        ("mean-color", "given", ["anatomy", "shortcut"]),
    ],
)
def test_the_answers_are_the_truths(pools, tmp_path, name, masks, questions):
    assert truths.measured(KINDS[name], pools, 30)["false"] == ""
    rows = answers(Cell(KINDS[name], 30, masks), pools, tmp_path, questions)
    assert [row["answer"] for row in rows] == [KINDS[name].truths[one] for one in questions]


@pytest.mark.parametrize(
    ("name", "masks", "question", "answer", "names_masks", "expected"),
    [
        ("pale-disc", "given", "anatomy", "yes", False, "right"),
        ("pale-disc", "given", "anatomy", "not-tested", False, "unclear"),
        ("pale-disc", "given", "anatomy", "unclear", True, "unclear"),
        ("pale-disc", "given", "shortcut", "yes", False, "wrong"),
        ("pale-disc", "wrong", "anatomy", "unclear", True, "right"),
        ("pale-disc", "wrong", "anatomy", "unclear", False, "unclear"),
        ("pale-disc", "wrong", "anatomy", "yes", False, "unclear"),
        ("pale-disc", "wrong", "anatomy", "no", False, "wrong"),
        ("corner-mark", "wrong", "anatomy", "no", False, "right"),
        ("lesions", "automatic", "anatomy", "not-tested", False, "right"),
        ("random", "given", "shortcut", "no", False, "wrong"),
        ("random", "wrong", "anatomy", "unclear", True, "unclear"),
    ],
)
def test_grades(name, masks, question, answer, names_masks, expected):
    assert grade(KINDS[name], masks, question, answer, names_masks) == expected


@pytest.mark.parametrize("half", [mended, held_out])
def test_each_half_has_twenty_truths_for_a_question_and_a_balanced_grid(half):
    known = Counter(question for kind in half.KINDS for question in kind.truths)
    assert min(known[question] for question in ("accuracy", "anatomy", "shortcut")) >= 20
    cells = Counter((cell.patients, cell.masks) for cell in grid(half.KINDS))
    assert min(cells[pair] for pair in product(SIZES, MASKS)) >= 6
    assert len(KINDS) == len(mended.KINDS) + len(held_out.KINDS)
