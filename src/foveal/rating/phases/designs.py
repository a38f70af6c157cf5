"""The two designs of a study of decisions: in which order readers meet the arms, and when."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from foveal.rating.records import ARMS, MAP, UNAIDED, Access, Decisions, Item, Reason, StoredItem

#: How long a finished sitting stays open for corrections.
_TIME_TO_CORRECT = timedelta(hours=1)


class ReadingDesign(ABC):
    #: The name of the words that explain its rules to a reader.
    introduction: str
    offline_problem = ""

    def __init__(self, decisions: Decisions) -> None:
        self.washout = timedelta(days=decisions.washout_days or 0)

    @abstractmethod
    def pages(self, rater: int, practice: list[Item], cases: list[Item], seed: int) -> list[Item]:
        """Return one reader's pages in order, from one item for each case."""

    @abstractmethod
    def access(self, items: list[StoredItem], now: datetime) -> Access: ...

    @abstractmethod
    def obstacle(self, access: Access, item: StoredItem) -> Reason | None: ...

    def rules(self, items: list[StoredItem]) -> dict[str, dict[str, Any]]:
        return {}


class Sequential(ReadingDesign):
    """A case's three arms follow each other. An answer is final before more help is shown."""

    introduction = "about_sequential"
    offline_problem = (
        "The sequential design cannot run offline. The file would hold the advice, so a reader "
        "could see it before the unaided answer, or change that answer later. Use `foveal rate "
        "serve`, or create the study with --design crossed."
    )

    def pages(self, rater: int, practice: list[Item], cases: list[Item], seed: int) -> list[Item]:
        return [_in(arm, item) for item in practice + _shuffled(cases, rater, seed) for arm in ARMS]

    def access(self, items: list[StoredItem], now: datetime) -> Access:
        """The advice waits for the unaided answer, and the map for the answer to the advice."""
        pairs = pairwise(items)
        withheld = (item.id for before, item in pairs if item.arm != UNAIDED and not before.done)
        return Access(items, frozenset(withheld))

    def rules(self, items: list[StoredItem]) -> dict[str, dict[str, Any]]:
        after = {item.id: before.id for before, item in pairwise(items) if item.arm != UNAIDED}
        return {i.id: {"final": i.arm != MAP, "after": after.get(i.id)} for i in items}

    def obstacle(self, access: Access, item: StoredItem) -> Reason | None:
        if item.id in access.withheld:
            return "too_early"
        return "final" if item.done and item.arm != MAP else None


class Crossed(ReadingDesign):
    """Each of three sittings shows every case once, in another arm each time."""

    introduction = "about_crossed"

    def pages(self, rater: int, practice: list[Item], cases: list[Item], seed: int) -> list[Item]:
        """Lay out a Latin square, over any three readers in a row and any three like cases.

        Half of the squares run backwards, so that all six orders of the arms are equally common.
        """
        pages = [_in(ARMS[place % 3], item) for place, item in enumerate(practice)]
        for sitting in range(3):
            for item in _shuffled(cases, rater, seed, sitting):
                number = item.case - len(practice)
                step = 1 if (number // 3 + rater // 3) % 2 else -1
                arm = ARMS[(number + rater + step * sitting) % 3]
                pages.append(replace(_in(arm, item), sitting=sitting + 1))
        return pages

    def access(self, items: list[StoredItem], now: datetime) -> Access:
        sittings = [list(own) for _, own in groupby(items, lambda item: item.sitting)]
        count = len(sittings)
        for number, own in enumerate(sittings, start=1):
            if not all(item.done or item.is_practice for item in own):
                return Access(own, sitting=number, sittings=count)
            closes = _last_saved(own) + min(_TIME_TO_CORRECT, self.washout)
            opens = _last_saved(own) + self.washout if number < count else None
            if now < closes:
                return Access(own, sitting=number, sittings=count, closes=closes, opens=opens)
            if opens and now < opens:
                return Access([], sitting=number + 1, sittings=count, opens=opens)
        return Access([], sitting=count + 1, sittings=count)

    def obstacle(self, access: Access, item: StoredItem) -> Reason | None:
        if item in access.items:
            return None
        return "sitting_over" if item.sitting < access.sitting else "too_early"


def reading_design(decisions: Decisions | None) -> ReadingDesign:
    assert decisions
    return {"sequential": Sequential, "crossed": Crossed}[decisions.design](decisions)


def _in(arm: str, item: Item) -> Item:
    return replace(item, arm=arm, methods=item.methods if arm == MAP else ())


def _shuffled(cases: list[Item], rater: int, seed: int, sitting: int = 0) -> list[Item]:
    """Two readers share an order, and the second reads it backwards. So no case is always early."""
    numbered = sorted(cases, key=lambda item: item.case)
    order = np.random.default_rng([seed, 4, rater // 2, sitting]).permutation(len(cases))
    return [numbered[place] for place in order[:: -1 if rater % 2 else 1]]


def _last_saved(items: Iterable[StoredItem]) -> datetime:
    return datetime.fromisoformat(max(item.saved_at for item in items))
