"""One self-contained page for a rater outside the network, and the answers that come back."""

import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from foveal.errors import FovealError
from foveal.rating.database import Database
from foveal.rating.keeping import Unkept, overrule, receive, unkept_answers
from foveal.rating.page import MODULES, WEB, current_texts, render_page, session
from foveal.rating.pictures import OPENING_SIDE, media_type
from foveal.rating.records import Answer, Refusal, StoredRater
from foveal.report.html import data_address

MAX_ANSWERS_BYTES, MAX_PICTURE_BYTES = 50_000_000, 250_000_000
A = TypeVar("A", bound=Answer)
_EVENT = "offline answer"
_WHY = {
    "conflict": "it was answered differently elsewhere, and --replace lets the file win",
    "replaced": "another file took its place, and --replace lets this one win again",
    "sitting_over": "its sitting is over",
    "too_early": "its sitting is not open yet",
}


class AnswersFile(BaseModel, Generic[A]):
    """Every change that the rater made, in order."""

    format: Literal["foveal-answers"]
    version: int
    study: str
    key: str
    answers: list[A]


class Washout(FovealError):
    """The rater has no open sitting."""


@dataclass(frozen=True)
class Merged:
    rater: str
    #: How many counted pages have other scores or another comment now.
    changed: int
    #: A sentence for each of the file's answers that is only in the log.
    unkept: list[str]
    #: The pages on which the file took the place of another answer.
    replaced: list[str]


def offline_session(database: Database, rater: StoredRater) -> dict[str, Any]:
    """Return the data of the rater's offline page, without its pictures."""
    if problem := database.phase.offline_problem(database.design):
        raise FovealError(problem)
    if rater.token is None:
        raise FovealError(f"The link of '{rater.name}' is revoked. Renew it first.")
    if database.locked:
        raise FovealError("The study is locked. Open it first: foveal rate lock --undo.")
    data = session(database, rater, current_texts(database))
    if not data["items"] and not data["opens"]:
        raise Washout(f"No page for {rater.name}: all is answered.")
    if not data["items"]:
        opens = datetime.fromisoformat(data["opens"]).astimezone() + timedelta(seconds=59)
        raise Washout(
            f"No page for {rater.name}: the next sitting opens on {opens:%Y-%m-%d %H:%M %Z}."
        )
    merged = [answer["id"] for _, answer in database.answered_since(rater.id, 0)]
    return data | {"key": rater.offline_key, "merged": merged}


def write_offline_page(
    database: Database,
    rater: StoredRater,
    folder: Path,
    *,
    reduced: bool,
    say: Callable[[str], None],
) -> Path:
    """With `reduced`, originals have only the size at which a page opens."""
    data = offline_session(database, rater)
    # Numbered as they first appear, so that a number tells nothing about its method.
    numbers: dict[Path, int] = {}
    stored = {item.id: item for item in database.items_of(rater.id)}
    for item in data["items"]:
        own = stored[item["id"]]
        paths = [database.picture(own, n, detail=n > 0) for n in range(item["panels"] + 1)]
        paths.append(database.picture(own, 0, detail=not reduced))
        *item["images"], item["whole"] = (numbers.setdefault(p, len(numbers)) for p in paths)
    found = [path for path in numbers if path.is_file()]
    if len(found) < len(numbers):
        say(
            f"Warning: {len(numbers) - len(found)} pictures are missing from {database.folder}, so "
            f"{rater.name} cannot score them. Restore the folder `images` from a copy."
        )
    if (size := sum(path.stat().st_size for path in found)) > MAX_PICTURE_BYTES:
        remedy = (
            "Serve the study instead"
            if reduced
            else f"--reduced keeps {OPENING_SIDE:,} pixels of each original"
        )
        raise FovealError(
            f"The pictures of {rater.name} have {size // 10**6} MB, and one page can hold "
            f"{MAX_PICTURE_BYTES // 10**6} MB. {remedy}."
        )
    images = {path: data_address(media_type(path), path.read_bytes()) for path in found}
    data["images"] = [images.get(path, "data:,") for path in numbers]
    modules = {m: data_address("text/javascript", (WEB / f"{m}.js").read_bytes()) for m in MODULES}
    nonce = secrets.token_hex(16)
    policy = (
        f"default-src 'none'; img-src data:; connect-src data:; script-src data: 'nonce-{nonce}'"
    )
    folder.mkdir(parents=True, exist_ok=True)
    plain = re.sub(r"\W+", "-", rater.name)[:40].strip("-")
    sitting = f"-sitting-{data['sitting']}" if data["sittings"] > 1 else ""
    path = folder / f"{rater.id + 1:02}-{plain}{sitting}.html"
    path.write_text(render_page(data, modules=modules, policy=policy, nonce=nonce), "utf-8")
    return path


def merge_answers(database: Database, path: Path, *, replace: bool = False) -> Merged:
    """Store or log each of the file's answers. A file that cannot be taken changes nothing."""
    if problem := database.phase.offline_problem(database.design):
        raise FovealError(f"{path} was not merged. {problem}")
    given = _read(path, database.phase.answer_type)
    if given.study != database.design.id:
        raise FovealError(f"{path} belongs to another study.")
    rater = next((r for r in database.raters() if r.offline_key == given.key), None)
    if not rater:
        raise FovealError(f"{path} is from none of this study's raters.")
    if rater.token is None:
        raise FovealError(f"{path} is from {rater.name}, who is revoked. Renew the link first.")
    if database.locked:
        raise FovealError(f"{path} was not merged. Open the study first: foveal rate lock --undo.")
    in_file = {answer.id: answer for answer in given.answers}

    latest = {answer.item: answer for answer in given.answers}

    def is_from_file(unkept: Unkept) -> bool:
        if unkept.reason != "replaced":
            return unkept.answer.id in in_file
        return unkept.item.id in latest and unkept.is_within(latest[unkept.item.id])

    def only_logged() -> list[Unkept]:
        return list(filter(is_from_file, unkept_answers(database, rater.id)))

    try:
        with database.transaction():
            before = database.items_of(rater.id)
            for answer in given.answers:
                previous = in_file.get(answer.previous or "")
                if previous and previous.item != answer.item:
                    raise Refusal(422, f"The answer {answer.id} follows one of another page.")
                receive(database, rater.id, answer, event=_EVENT, previous=previous)
            lost = [one for one in only_logged() if one.reason in ("conflict", "replaced")]
            replaced = [one for one in lost if replace and overrule(database, one, event=_EVENT)]
            pairs = zip(before, database.items_of(rater.id), strict=True)
            changed = sum(old.answer != new.answer and not new.is_practice for old, new in pairs)
            unkept = [
                f"the answer to {_page(one)} is only in the log: {_WHY[one.reason]}."
                for one in only_logged()
            ]
            return Merged(rater.name, changed, unkept, list(map(_page, replaced)))
    except Refusal as refusal:
        raise FovealError(f"{path} was not merged: {refusal}") from None


def _page(unkept: Unkept) -> str:
    """Name the page as its reader knows it. The scores stay out, so that nobody is unblinded."""
    page = f"{'practice page' if unkept.item.is_practice else 'page'} {unkept.page}"
    return f"{page} of sitting {unkept.item.sitting}" if unkept.item.arm else page


def _read(path: Path, kind: Any) -> AnswersFile[Answer]:
    """`kind` is the phase's class of answers."""
    if not path.is_file():
        raise FovealError(f"There is no file {path}.")
    if path.stat().st_size > MAX_ANSWERS_BYTES:
        raise FovealError(
            f"{path} has over {MAX_ANSWERS_BYTES // 10**6} MB, so it is no answers file."
        )
    try:
        given = AnswersFile[kind].model_validate_json(path.read_bytes())
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"][:3]))
        raise FovealError(
            f"{path} is not an intact answers file ({place}: {first['msg']})."
        ) from None
    if given.version > 1:
        raise FovealError(f"{path} was written by a newer Foveal. Upgrade Foveal to merge it.")
    first_use: dict[str, Answer] = {}
    for answer in given.answers:
        if first_use.setdefault(answer.id, answer) != answer:  # the second would pass for merged
            raise FovealError(
                f"{path} is not an intact answers file: two answers have the id {answer.id}. Ask "
                "the rater to save it again."
            )
    return given
