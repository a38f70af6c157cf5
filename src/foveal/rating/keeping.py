"""The one rule for answers, in every phase, from a server's page or from a file.

Every answer that arrives goes into the log. What it changes is stored, unless the study is closed
to that change, or the same score was changed elsewhere meanwhile. Then the stored score stays, and
the log says why. `unkept_answers` reads those entries, and the reader's page shows them.
"""

import secrets
from dataclasses import dataclass
from typing import Any

from foveal.rating.database import NOT_KEPT, Database
from foveal.rating.records import Answer, Reason, Refusal, StoredItem

#: The event of an answer whose changes were all kept, but joined to changes from elsewhere.
_COMBINED = "answer to combine"
_BETWEEN_COMMENTS = " / "


@dataclass(frozen=True)
class Receipt:
    #: The item's stored answer now.
    current: Answer | None
    #: Why a part of the answer was not kept, or None if all of it was.
    reason: Reason | None


@dataclass(frozen=True)
class Unkept:
    """An answer of which a part is only in the log."""

    item: StoredItem
    #: The number that the reader sees on the item's page.
    page: int
    answer: Answer
    reason: Reason
    #: The places of the scores that were not kept.
    slots: list[int]
    has_comment: bool

    def is_within(self, other: Answer) -> bool:
        """Return whether the other answer holds everything that was not kept."""
        return (
            other.item == self.answer.item
            and all(other.scores[slot] == self.answer.scores[slot] for slot in self.slots)
            and (not self.has_comment or self.answer.comment in other.comment)
        )


@dataclass(frozen=True)
class _Outcome:
    """What became of an answer. The next one's changes start from it."""

    #: The answer as its sender gave it.
    said: Answer
    #: The same without the changes that were not kept, and the places of those scores.
    kept: Answer
    open_slots: list[int]


def receive(
    database: Database,
    rater: int,
    answer: Answer,
    *,
    event: str = "answer",
    previous: Answer | None = None,
) -> Receipt:
    """Store or log the answer. Sending it twice is harmless, so a page may retry.

    `previous` is the sender's own copy of the answer that this one follows, if it has one.
    """
    with database.transaction():
        item = database.item(answer.item)
        if not item or item.rater != rater:
            raise Refusal(404, "The item is not one of this rater's.")
        database.phase.check_answer(database.design, item, answer)
        if logged := _logged(database, answer.id, item):
            return Receipt(item.answer, logged.get("reason"))

        start = _outcome_before(database, item, answer, previous)
        stored = item.answer or _blank(answer)
        obstacle = _obstacle(database, item)
        result, left = _combine(start, answer, stored, _parts(database, answer), obstacle)
        reason = (obstacle or "conflict") if left.open_slots or left.kept != answer else None
        if _content(result) == _content(answer) != _content(stored):
            database.save(rater, current := _following(item, result, answer.id), event=event)
            return Receipt(current, None)
        if reason:
            _log_unkept(database, rater, left, reason)
        else:
            database.log(_COMBINED, answer.model_dump(), rater=rater, answer=answer.id)
        if _content(result) == _content(stored):
            return Receipt(item.answer, reason)
        # A new id, so that each id stands for one content, on which later answers can build.
        database.save(rater, current := _following(item, result, _new_id()), event=event)
        return Receipt(current, reason)


def unkept_answers(database: Database, rater: int) -> list[Unkept]:
    """Return the rater's answers that were not kept, and that no later answer has made good."""
    entries = database.answers_since_first_unkept(rater)
    items = database.items_of(rater) if entries else []
    by_id, found = {item.id: item for item in items}, dict[str, Unkept]()
    for event, detail in entries:
        answer = _answer_in(database, detail)
        found.pop(answer.previous or "", None)  # its follower carries its changes on
        if event == NOT_KEPT:
            item, slots = by_id[answer.item], detail["slots"]
            page, has_comment = (
                _page_number(item, items),
                detail["kept"]["comment"] != answer.comment,
            )
            found[answer.id] = Unkept(item, page, answer, detail["reason"], slots, has_comment)
        elif event != _COMBINED:
            found = {name: one for name, one in found.items() if not one.is_within(answer)}
    return list(found.values())


def overrule(database: Database, unkept: Unkept, *, event: str) -> bool:
    """Let an answer that lost win after all, and return whether it could.

    The reader is told of the answer that it ousts.
    """
    with database.transaction():
        item = database.item(unkept.item.id)
        if not item or not item.answer or _obstacle(database, item):
            return False
        ousted, scores = item.answer, list(item.answer.scores)
        for slot in unkept.slots:
            scores[slot] = unkept.answer.scores[slot]
        winner = ousted.model_copy(update={"scores": scores, "seconds": unkept.answer.seconds})
        database.save(item.rater, _following(item, winner, _new_id()), event=event)
        loser = ousted.model_copy(update={"id": _new_id(), "previous": None})
        if scores != ousted.scores:
            _log_unkept(database, item.rater, _Outcome(loser, winner, unkept.slots), "replaced")
        return True


def unlock(database: Database) -> None:
    """Open the study again, and take the answers that only its lock kept out."""
    with database.transaction():
        database.set_locked(False)
        for rater in database.raters():
            for unkept in unkept_answers(database, rater.id):
                if unkept.reason == "locked":
                    again = {"id": _new_id(), "previous": unkept.answer.id}
                    receive(database, rater.id, unkept.answer.model_copy(update=again))


def _combine(
    start: _Outcome, given: Answer, stored: Answer, parts: list[slice], obstacle: Reason | None
) -> tuple[Answer, _Outcome]:
    """Return the stored answer with the given one's changes, and what was left out of them."""
    scores, kept_scores, open_slots = list(stored.scores), list(given.scores), list[int]()
    for part in parts:
        said, before = start.said.scores[part], start.kept.scores[part]
        new, now = given.scores[part], stored.scores[part]
        is_withdrawn = None in new
        is_change = new != before or (part.start in start.open_slots and not is_withdrawn)
        changed_elsewhere = now not in (before, said) and None not in now
        if not is_change or new == now or (changed_elsewhere and is_withdrawn):
            continue
        if obstacle or changed_elsewhere:
            kept_scores[part] = before
            open_slots += range(part.start, part.stop)
        else:
            scores[part] = new
    comment = _joined_comments(start.kept.comment, given.comment, stored.comment)
    kept_comment = given.comment
    if comment != stored.comment and obstacle not in (None, "final"):
        comment, kept_comment = stored.comment, start.kept.comment
    # A late comment must not lengthen the time that a final decision took.
    is_timed = scores != stored.scores or (given.scores == stored.scores and not obstacle)
    seconds = given.seconds if is_timed else stored.seconds
    result = given.model_copy(update={"scores": scores, "comment": comment, "seconds": seconds})
    kept = given.model_copy(update={"scores": kept_scores, "comment": kept_comment})
    return result, _Outcome(given, kept, open_slots)


def _joined_comments(before: str, new: str, now: str) -> str:
    """Return the comment after both sides' changes. Neither side's words are lost."""
    if new == before:
        return now
    if now == before:
        return new
    old, ours, theirs = (text.split(_BETWEEN_COMMENTS) for text in (before, new, now))
    pieces = [piece for piece in theirs if piece in ours or piece not in old]
    pieces += [piece for piece in ours if piece not in old and piece not in pieces]
    return _BETWEEN_COMMENTS.join(filter(None, pieces))


def _outcome_before(
    database: Database, item: StoredItem, answer: Answer, copy: Answer | None
) -> _Outcome:
    """Changes before this answer that were not kept count as its own."""
    logged = _logged(database, answer.previous, item) if answer.previous else None
    said = copy or (_answer_in(database, logged) if logged else _blank(answer))
    if logged and "kept" in logged:
        return _Outcome(said, said.model_copy(update=logged["kept"]), logged["slots"])
    return _Outcome(said, said, [])


def _obstacle(database: Database, item: StoredItem) -> Reason | None:
    if database.locked:
        return "locked"
    if not database.phase.has_gates:
        return None
    return database.phase.obstacle(database.design, database.access(item.rater), item)


def _parts(database: Database, answer: Answer) -> list[slice]:
    """Return the runs of scores that change as one. A diagnosis never gets another's confidence."""
    count = len(answer.scores)
    if database.phase.one_answer:
        return [slice(0, count)]
    return [slice(slot, slot + 1) for slot in range(count)]


def _logged(database: Database, name: str, item: StoredItem) -> dict[str, Any] | None:
    logged = database.logged_answer(name)
    if logged and logged["item"] != item.id:
        raise Refusal(422, f"The answer {name} belongs to another page.")
    return logged


def _log_unkept(database: Database, rater: int, left: _Outcome, reason: Reason) -> None:
    kept = left.kept.model_dump(include={"scores", "comment"})
    detail = left.said.model_dump() | {"reason": reason, "slots": left.open_slots, "kept": kept}
    database.log(NOT_KEPT, detail, rater=rater, answer=left.said.id)


def _answer_in(database: Database, detail: dict[str, Any]) -> Answer:
    kind = database.phase.answer_type
    return kind(**{name: detail[name] for name in kind.model_fields if name in detail})


def _page_number(item: StoredItem, items: list[StoredItem]) -> int:
    """Pages are counted within their sitting, and the practice apart from the rest."""
    return sum(
        other.sitting == item.sitting and other.is_practice == item.is_practice
        for other in items[: item.place + 1]
    )


def _following(item: StoredItem, answer: Answer, name: str) -> Answer:
    return answer.model_copy(update={"id": name, "previous": item.answer and item.answer.id})


def _blank(answer: Answer) -> Answer:
    nothing = {"scores": [None] * len(answer.scores), "comment": "", "seconds": 0.0}
    return answer.model_copy(update=nothing)


def _content(answer: Answer) -> dict[str, Any]:
    return answer.model_dump(include={"scores", "comment"})


def _new_id() -> str:
    return secrets.token_hex(12)
