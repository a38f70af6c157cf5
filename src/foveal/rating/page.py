"""A rater's page. All that it knows of the study comes from `session`, which names no method."""

from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from foveal.rating.database import Database
from foveal.rating.keeping import receive, unkept_answers
from foveal.rating.phases import PHASES
from foveal.rating.records import Access, Answer, StoredRater
from foveal.rating.texts import TEXTS_FILE, Texts, read_texts

WEB = files("foveal.rating") / "web"
MODULES = sorted(file.name[:-3] for file in WEB.iterdir() if file.name.endswith(".js"))
_TEMPLATES = Environment(
    loader=PackageLoader("foveal.rating", "web"), autoescape=True, undefined=StrictUndefined
)
_compiled = cache(_TEMPLATES.from_string)


def current_texts(database: Database) -> Texts:
    """Read the study's texts, and log them if raters have not been given these before."""
    texts = read_texts(database.folder / TEXTS_FILE)
    if database.last_logged("texts") != texts:
        database.log("texts", texts)
    return texts


def session(database: Database, rater: StoredRater, texts: Texts) -> dict[str, Any]:
    """Return the data that the page's template and scripts are given."""
    design, phase = database.design, database.phase
    revision, access = database.revision, database.access(rater.id)
    first_pages = {item.sitting: item.id for item in reversed(database.items_of(rater.id))}
    return {
        "study": design.id,
        "rater": rater.name,
        "phase": phase.name,
        "scoreTurnsPage": phase.score_turns_page,
        "scaleInPanel": phase.scale_in_panel,
        "oneAnswer": phase.one_answer,
        "scales": phase.scales(design, texts),
        "synthetic": design.synthetic,
        "locked": database.locked,
        "revision": revision,
        **_schedule(access),
        "sittings": access.sittings,
        "washout": design.decisions and design.decisions.washout_days,
        "introduction": phase.introduction(design),
        # The names under which a browser keeps this rater's answers, in any of the sittings.
        "shelves": [first_pages[sitting] for sitting in sorted(first_pages)],
        "language": texts["language"],
        "texts": texts[phase.name] | texts["words"],
        "items": _described(database, access, texts),
        "unkept": _unkept(database, rater.id),
    }


def changes(database: Database, rater: int, revision: int, texts: Texts) -> dict[str, Any]:
    """Return what an open page lacks, if it knows the study as it was at that revision."""
    news: dict[str, Any] = {"revision": database.revision, "locked": database.locked, "items": []}
    logged = database.answered_since(rater, revision)
    if logged:
        news["unkept"] = _unkept(database, rater)
    changed = {answer["item"] for _, answer in logged}
    if not (changed or database.phase.has_gates):
        return news
    access = database.access(rater)
    if database.phase.has_gates:  # an answer can open the other pages of its case
        cases = {item.case for item in access.items if item.id in changed}
        changed = {item.id for item in access.items if item.case in cases}
    items = [item for item in _described(database, access, texts) if item["id"] in changed]
    return news | _schedule(access) | {"items": items}


def reply_to(database: Database, rater: int, answer: Answer) -> dict[str, Any]:
    """Take a page's answer, and say what became of it."""
    receipt = receive(database, rater, answer)
    current = receipt.current and receipt.current.model_dump()
    if not receipt.reason:
        return {"saved": True, "current": current}
    return {"saved": False, "current": current, "unkept": _unkept(database, rater)}


def _schedule(access: Access) -> dict[str, Any]:
    return {
        "sitting": access.sitting,
        "firstPage": access.items[0].id if access.items else None,
        "closes": access.closes and access.closes.isoformat(timespec="milliseconds"),
        "opens": access.opens and access.opens.isoformat(timespec="milliseconds"),
    }


def _unkept(database: Database, rater: int) -> list[dict[str, Any]]:
    return [
        {
            "answer": unkept.answer.model_dump(),
            "reason": unkept.reason,
            "slots": unkept.slots,
            "hasComment": unkept.has_comment,
            "current": unkept.item.answer and unkept.item.answer.model_dump(),
            "page": unkept.page,
            "practice": unkept.item.is_practice,
            "sitting": unkept.item.sitting,
        }
        for unkept in unkept_answers(database, rater)
    ]


def _described(database: Database, access: Access, texts: Texts) -> list[dict[str, Any]]:
    phase = database.phase
    rules = phase.rules(database.design, access)
    return [
        {
            "id": item.id,
            "panels": len(item.methods),
            "aspect": item.aspect,
            "pixels": item.pixels,
            "practice": item.is_practice,
            "optional": item.optional,
            "answer": item.answer and item.answer.model_dump(),
            "withheld": item.id in access.withheld,
            **rules.get(item.id, {}),
            **({} if item.id in access.withheld else phase.shown(item, texts)),
        }
        for item in access.items
    ]


def render_page(data: dict[str, Any], *, modules: dict[str, str], policy: str, nonce: str) -> str:
    """`modules` gives the address of each script."""
    policy += f"; style-src 'nonce-{nonce}'"  # the style sheet is inside the page
    imports = {"imports": {f"rating/{name}": url for name, url in modules.items()}}
    page = _compiled(PHASES[data["phase"]].template)
    return page.render(data=data, texts=data["texts"], imports=imports, policy=policy, nonce=nonce)


def render_invalid_link(texts: Texts) -> str:
    page = _TEMPLATES.get_template("notice.html")
    return page.render(text=texts["words"]["revoked"], language=texts["language"])
