"""One typical eye at each amount of a sign, as small pictures for the report's summary."""

from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFont

from foveal.evidence.signs.shown import answer_name, answer_text
from foveal.evidence.signs.tables import SIGNS
from foveal.findings.explorer.cases import CASE_KEYS, ExplainedCases
from foveal.findings.facts import Facts
from foveal.findings.mailing.study import MailedStudy
from foveal.findings.questions.signs import RespondsToSigns
from foveal.report.figures import figure_name
from foveal.report.finding import NOT_TESTED
from foveal.report.html import embedded
from foveal.stats.arrays import Array
from foveal.store.columns import number, text
from foveal.store.common_columns import DATASET, IMAGE, MODEL
from foveal.store.tables import Table

SIGN_STRIPS = Table(
    "sign_strips",
    "model, data set and amount of the sign that decides, in the eye nearest to the mean answers",
    *(MODEL, DATASET, IMAGE, text("case", "Its id in the case explorer")),
    *(text("sign", "The sign"), number("amount", "the sign's", "At 0 the picture is untouched")),
    *(text("answer_name", "What the model gives"), text("answer", "Its value for this picture")),
    text("file", "The part of the picture that changes, in `gallery/`"),
)
_TILE = 200
#: The least and the most of a picture's shorter side that a tile shows.
_NARROWEST, _WIDEST = 0.22, 0.6


def save_sign_strips(cases: ExplainedCases, folder: Path) -> list[str]:
    """Write the strips, and return the ids of their cases."""
    study, rows = cases.study, []
    for model, dataset in study.tested(SIGNS):
        question = RespondsToSigns(Facts(study, model, dataset))
        if question.rule.answer == NOT_TESTED:
            continue
        main, drawn, task = question.deciding, cases.drawn_signs, study.task(model)
        drawn = drawn[(drawn.model == model) & drawn.dataset.isin(study.members(model, dataset))]
        drawn = drawn[(drawn.sign == main.sign) & (drawn.target == main.target)]
        if drawn.empty:
            continue
        steps = typical_eye(drawn, main.least, main.most).merge(cases.table[[*CASE_KEYS, "id"]])
        tiles = _tiles([Image.open(study.root / file).convert("RGB") for file in steps.picture])
        for place, (step, tile) in enumerate(zip(steps.itertuples(), tiles, strict=True)):
            file = figure_name("sign", model, dataset, str(place)).removesuffix("png") + "jpg"
            (_labeled(tile) if step.amount else tile).save(folder / file, quality=88)
            row = {"model": model, "dataset": dataset, "image": step.image, "case": step.id}
            row |= {"sign": main.sign, "amount": step.amount, "file": file}
            row["answer_name"] = answer_name(task, main.target)
            rows.append(row | {"answer": answer_text(task, main.target, step.probability)})
    SIGN_STRIPS.write(rows, folder)
    return [row["case"] for row in rows]


def stored_strip(study: MailedStudy, model: str, dataset: str) -> pd.DataFrame:
    """Return a row for each tile, with its `source` for a page."""
    folder = study.root / "gallery"
    rows = SIGN_STRIPS.read(folder) if (folder / str(SIGN_STRIPS)).exists() else SIGN_STRIPS.empty()
    stored_model, stored_dataset = study.stored_names(model, dataset)
    rows = rows[(rows.model == stored_model) & (rows.dataset == stored_dataset)]
    sources = [embedded(folder / file) for file in rows.file]
    shown = rows[["sign", "amount", "answer_name", "answer"]]
    return shown.assign(case=rows.case.map(study.shown_id), source=sources)


def typical_eye(drawn: pd.DataFrame, least: float, most: float) -> pd.DataFrame:
    """Return the eye whose first and last answers are nearest to these means."""
    eyes = [own for _, own in drawn.groupby(CASE_KEYS)]
    return min(eyes, key=lambda own: np.hypot(*(own.probability.iloc[[0, -1]] - [least, most])))


def _tiles(pictures: list[Image.Image]) -> list[Image.Image]:
    box = _changed_square(*(np.asarray(one, np.float32) for one in (pictures[0], pictures[-1])))
    return [one.resize((_TILE, _TILE), Image.Resampling.LANCZOS, box) for one in pictures]


def _changed_square(first: Array, last: Array) -> tuple[int, int, int, int]:
    """Return the square with most of the change. Compression alters every pixel a little."""
    shorter = min(first.shape[:2])
    change = cv2.GaussianBlur(np.abs(last - first).sum(axis=2), (0, 0), shorter / 100)
    is_changed = change >= change.max() / 3
    extent = max(np.ptp(places) for places in np.nonzero(is_changed))
    side = max(1, round(np.clip(1.7 * extent, _NARROWEST * shorter, _WIDEST * shorter)))
    nearby = cv2.GaussianBlur(change * is_changed, (0, 0), side / 3)
    center = np.unravel_index(nearby.argmax(), nearby.shape)
    top, left = np.clip(np.subtract(center, side // 2), 0, np.subtract(nearby.shape, side)).tolist()
    return left, top, left + side, top + side


def _labeled(tile: Image.Image) -> Image.Image:
    pen, font = ImageDraw.Draw(tile), ImageFont.load_default(26)
    pen.text((7, _TILE - 5), "synthetic", "white", font, "ld", stroke_width=2, stroke_fill="black")
    return tile
