"""The one rule for answers, in every phase, from a server's page or from a file.

Every answer that arrives goes into the log. What it changes is stored, unless the study is closed
to that change, or the same score was changed elsewhere meanwhile. Then the stored score stays, and
the log says why. `unkept_answers` reads those entries, and the reader's page shows them.
"""

import secrets
from dataclasses import dataclass
from itertools import chain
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

        base = _base_of(database, item, answer, previous)
        stored = item.answer or _blank(answer)
        result, kept, reason = _combine(
            base, answer, stored, _parts(database, answer), _obstacle(database, item)
        )
        if _content(result) == _content(answer) != _content(stored):
            database.save(rater, current := _following(item, result, answer.id), event=event)
            return Receipt(current, None)
        if reason:
            _log_unkept(database, rater, answer, kept, reason)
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
            item, kept = by_id[answer.item], answer.model_copy(update=detail["kept"])
            lost = [p for p in _parts(database, answer) if kept.scores[p] != answer.scores[p]]
            slots = list(chain.from_iterable(range(part.start, part.stop) for part in lost))
            page, has_comment = _page_number(item, items), kept.comment != answer.comment
            found[answer.id] = Unkept(item, page, answer, detail["reason"], slots, has_comment)
        elif event != _COMBINED:
            found = {name: one for name, one in found.items() if not one.is_within(answer)}
    return list(found.values())


def overrule(database: Database, unkept: Unkept, *, event: str) -> None:
    """Let an answer that lost a conflict win after all. The reader is told of the one it ousts."""
    with database.transaction():
        item = database.item(unkept.item.id)
        if not item or not item.answer or _obstacle(database, item):
            return
        ousted, scores = item.answer, list(item.answer.scores)
        for slot in unkept.slots:
            scores[slot] = unkept.answer.scores[slot]
        winner = ousted.model_copy(update={"scores": scores, "seconds": unkept.answer.seconds})
        database.save(item.rater, _following(item, winner, _new_id()), event=event)
        loser = ousted.model_copy(update={"id": _new_id(), "previous": None})
        if scores != ousted.scores:
            _log_unkept(database, item.rater, loser, winner, "replaced")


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
    base: Answer, given: Answer, stored: Answer, parts: list[slice], obstacle: Reason | None
) -> tuple[Answer, Answer, Reason | None]:
    """Apply the changes from `base` to `given` to the stored answer.

    Returns the result, `given` without the changes that were not kept, and the reason for those.
    """
    scores, kept_scores, reason = list(stored.scores), list(given.scores), None
    for part in parts:
        before, new, now = base.scores[part], given.scores[part], stored.scores[part]
        changed_elsewhere = now != before and None not in now
        withdraws_what_is_gone = changed_elsewhere and None in new
        if new in (before, now) or withdraws_what_is_gone:
            continue
        if obstacle or changed_elsewhere:
            kept_scores[part], reason = before, obstacle or "conflict"
        else:
            scores[part] = new
    comment = _joined_comments(base.comment, given.comment, stored.comment)
    kept_comment = given.comment
    if comment != stored.comment and obstacle not in (None, "final"):
        comment, kept_comment, reason = stored.comment, base.comment, obstacle
    # A late comment must not lengthen the time that a final decision took.
    is_timed = scores != stored.scores or (given.scores == stored.scores and not obstacle)
    seconds = given.seconds if is_timed else stored.seconds
    result = given.model_copy(update={"scores": scores, "comment": comment, "seconds": seconds})
    return result, given.model_copy(update={"scores": kept_scores, "comment": kept_comment}), reason


def _joined_comments(before: str, new: str, now: str) -> str:
    """Return the comment after both sides' changes. Neither side's words are lost."""
    if new == before:
        return now
    if now == before:
        return new
    old, ours, theirs = (text.split(_BETWEEN_COMMENTS) for text in (before, new, now))
    pieces = [piece for piece in theirs if piece in ours or piece not in old]
    pieces += [piece for piece in ours if piece not in old and piece not in pieces]
    whole = [one for one in pieces if not any(o != one and o.startswith(one) for o in pieces)]
    return _BETWEEN_COMMENTS.join(whole)


def _base_of(database: Database, item: StoredItem, answer: Answer, copy: Answer | None) -> Answer:
    """Return what the answer changes. Changes before it that were not kept count as its own."""
    logged = _logged(database, answer.previous, item) if answer.previous else None
    if logged and "kept" in logged:
        return _answer_in(database, logged | logged["kept"])
    return copy or (_answer_in(database, logged) if logged else _blank(answer))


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


def _log_unkept(
    database: Database, rater: int, answer: Answer, kept: Answer, reason: Reason
) -> None:
    why = {"reason": reason, "kept": kept.model_dump(include={"scores", "comment"})}
    database.log(NOT_KEPT, answer.model_dump() | why, rater=rater, answer=answer.id)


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
