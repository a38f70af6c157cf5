"""Pack a case's drawn signs: the picture and the model's answer at each amount."""

from typing import Any

import pandas as pd

from foveal.evidence.signs.shown import answer_name, answer_text, main_rows
from foveal.evidence.signs.tables import SIGNS
from foveal.findings.explorer.cases import CASE_KEYS, CaseRow, ExplainedCases


def packed_signs(cases: ExplainedCases, case: CaseRow) -> tuple[list[Any], dict[str, bytes]]:
    """Return what `signs.js` shows of each sign, and the pictures. Amount 0 is the case's own."""
    study, drawn = cases.study, cases.drawn_signs
    own = drawn[(drawn[CASE_KEYS] == [getattr(case, key) for key in CASE_KEYS]).all(axis=1)]
    task, signs, blobs = study.task(case.model), list[Any](), dict[str, bytes]()
    for main in main_rows(study.table(SIGNS, model=case.model, dataset=case.dataset)).itertuples():
        steps: pd.DataFrame = own[(own.sign == main.sign) & (own.target == main.target)]
        names = [f"sign-{step.Index}" if step.amount else "" for step in steps.itertuples()]
        files = zip(names, steps.picture, strict=True)
        blobs |= {name: (study.root / file).read_bytes() for name, file in files if name}
        answers = [answer_text(task, main.target, chance) for chance in steps.probability]
        if len(steps):
            about = {"name": main.sign, "change": main.change, "of": answer_name(task, main.target)}
            signs.append(about | {"steps": list(zip(steps.amount, answers, names, strict=True))})
    return signs, blobs
