"""Random sequences of what raters do, on two devices, against a model of what they should get.

FOVEAL_TEST_VISITS=50 runs more of them.
"""

import os
import random
from copy import deepcopy

import pytest
from builders import command
from playwright.sync_api import expect
from rating_pages import catch_up, look, press
from reader_studies import create, served

from foveal.rating.database import Database
from foveal.rating.export import answers_table

STEPS = 50
ACTIONS = {"rate": 8, "back": 3, "forward": 2, "undo": 4, "comment": 3, "double_click": 2}
ACTIONS |= {"reload": 1, "other_tab": 3, "network": 3, "lock": 1}
SHOWS = """([number, fields]) => {
    const where = panels.querySelector(".scale") ? ".panel .scale" : ".scale";
    const scales = [...document.querySelectorAll(where)];
    const scores = scales.map((scale) => scale.querySelector("[aria-pressed=true]")?.value ?? "");
    const shown = [...scores, comment.value].join();
    return count.textContent.startsWith(`${number} /`) && shown === fields.join();
}"""


class Tab:
    """A page is a list of its scores and then its comment, all as text."""

    def __init__(self, page, stored):
        self.page, self.online, self.locked, self.place, self.undo = page, True, False, 0, []
        #: The pages as this tab last heard of them, and each step of its changes since.
        self.heard, self.unsent = deepcopy(stored), {}

    def shows(self, place):
        return self.unsent[place][-1] if place in self.unsent else self.heard[place]

    def set(self, place, field, value):
        fields = list(self.shows(place))
        steps = self.unsent.setdefault(place, [list(fields)])
        fields[field] = value
        steps.append(fields)

    def forget(self, place):
        self.undo = [step for step in self.undo if step[0] != place]


class Reading:
    def __init__(self, study, link, visit, phase, seed):
        self.study, self.rng, self.turns = study, random.Random(seed), phase == "screen"
        self.stored = [[""] * (2 if self.turns else 4) for _ in range(4 if self.turns else 3)]
        self.tab, self.other = self.tabs = [Tab(visit(link), self.stored) for _ in range(2)]
        self.locked, self.words, self.stale = False, 0, {tab: set() for tab in self.tabs}
        for tab in self.tabs:
            self.open(tab, 0)

    def open(self, tab, place):
        tab.place = place
        if tab.page.locator("#welcome").is_visible():
            tab.page.keyboard.press("Enter")
        tab.page.keyboard.press("o")
        tab.page.locator("#pages button").nth(place).click()

    def change(self, field, value):
        tab = self.tab
        if (before := tab.shows(tab.place)[field]) != value:
            tab.undo.append((tab.place, field, before))
            tab.set(tab.place, field, value)

    def rate(self, twice=False):
        tab, score = self.tab, self.rng.randrange(5)
        if tab.locked:
            press(tab.page, str(score))
            return
        panel, fresh = self.rng.randrange(len(self.stored[0]) - 1), not tab.shows(tab.place)[0]
        look(tab.page)
        if twice:
            tab.page.locator(".scale").nth(panel).locator("button").nth(score).dblclick()
        else:
            if not self.turns:
                tab.page.locator("button.title").nth(panel).click()
            tab.page.keyboard.press(str(score))
        self.change(panel, str(score))
        if self.turns:
            later = range(tab.place + 1, len(self.stored))
            tab.place = next((p for p in later if not (fresh and tab.shows(p)[0])), None)
            if tab.place is None:
                expect(tab.page.locator("#end")).to_be_visible()
                self.open(tab, self.rng.randrange(len(self.stored)))

    def double_click(self):
        self.rate(twice=True)

    def back(self):
        press(self.tab.page, "Backspace")
        self.tab.place = max(0, self.tab.place - 1)

    def forward(self):
        if self.tab.place + 1 < len(self.stored):
            press(self.tab.page, "Enter")
            self.tab.place += 1

    def undo(self):
        press((tab := self.tab).page, "u")
        if tab.undo and not tab.locked:
            tab.place, field, value = tab.undo.pop()
            tab.set(tab.place, field, value)

    def comment(self):
        if not self.tab.locked:
            self.words += 1
            self.tab.page.locator("#comment").click()
            if self.tab.page.locator("#which").is_visible():
                self.tab.page.locator("#this-map").click()
            self.tab.page.locator("#comment").fill(text := f"note {self.words}.")
            self.tab.page.keyboard.press("Enter")
            self.change(-1, text)

    def reload(self):
        (tab := self.tab).page.reload()
        tab.heard, tab.locked, tab.undo = deepcopy(self.stored), self.locked, []
        self.open(tab, tab.place)

    def other_tab(self):
        self.tab, self.other = self.other, self.tab

    def network(self):
        if self.locked:
            return
        self.tab.online ^= True
        if self.tab.online:
            self.tab.page.unroute_all(behavior="wait")
        else:
            self.tab.page.route("**/{answers,changes*}", lambda route: route.abort())

    def lock(self):
        """Only while no answer is on its way. The histories have the other cases."""
        if all(tab.online for tab in self.tabs):
            self.locked ^= True
            assert command("rate", "lock", self.study, *["--undo"] * (not self.locked)) == 0

    def exchange(self, tab):
        """What an online tab sends and hears."""
        catch_up(tab.page)
        tab.locked = self.locked
        lost = {place: self.store(tab, place) for place in tab.unsent}
        tab.unsent, tab.heard = {}, deepcopy(self.stored)
        for place in self.stale[tab]:
            tab.forget(place)
        self.stale[tab] = set()
        if lost := {place: scores for place, scores in lost.items() if scores}:
            self.answer_notices(tab, lost)
        if not self.locked:
            expect(tab.page.locator("#alert")).to_be_hidden()
            expect(tab.page.locator("#status")).not_to_have_class("saving")

    def answer_notices(self, tab, lost):
        """The rater is told of exactly these pages, and insists on some."""
        rows = tab.page.locator("#notices li")
        expect(tab.page.locator("#unkept")).to_be_visible()
        expect(rows).to_have_count(len(lost))
        for place, scores in lost.items():
            if self.rng.random() < 0.5:
                rows.filter(has_text=f"Page {place + 1}").locator(".repeat").click()
                tab.place = place
                tab.undo.append((place, slice(-1), self.stored[place][:-1]))
                self.stored[place] = [scores.get(n, v) for n, v in enumerate(self.stored[place])]
                self.stale[self.other if tab is self.tab else self.tab].add(place)
        if tab.page.locator("#unkept").is_visible():
            tab.page.locator("#understood").click()
        tab.heard = deepcopy(self.stored)

    def store(self, tab, place):
        """Returns the scores that were not kept."""
        (base, *steps), stored = deepcopy(tab.unsent[place]), list(self.stored[place])
        for *scores, comment in steps:
            for n, score in enumerate(scores):
                if stored[n] in (base[n], score) or (not stored[n] and score != base[n]):
                    stored[n] = score
                if stored[n] == score or not score:
                    base[n] = score
            notes = [note for note in stored[-1].split(" / ") if note]
            if comment != base[-1]:
                old, new = base[-1].split(" / "), comment.split(" / ")
                notes = [note for note in notes if note in new or note not in old]
                notes += [note for note in new if note and note not in old + notes]
            stored[-1], base[-1] = " / ".join(notes), comment
        if stored != self.stored[place] or place not in self.stale[tab]:
            self.stale[self.other if tab is self.tab else self.tab].add(place)
        self.stored[place] = stored
        return {n: score for n, score in enumerate(scores) if score != base[n]}

    def check(self):
        for tab in [*sorted(self.tabs, key=lambda one: not one.unsent), self.tab, self.other]:
            if tab.online and (tab.unsent or self.stale[tab] or tab.locked != self.locked):
                self.exchange(tab)
        for tab in self.tabs:
            tab.page.wait_for_function(SHOWS, arg=[tab.place + 1, tab.shows(tab.place)], polling=10)
            if tab.unsent:
                expect(tab.page.locator("#status")).not_to_have_class("saved")
        found = [[""] * len(page) for page in self.stored]
        with Database(self.study) as database:
            for row in answers_table(database).astype({"rating": "string"}).fillna("").itertuples():
                found[row.order - 1][row.position - 1] = row.rating
                found[row.order - 1][-1] = row.comment
        assert found == self.stored


@pytest.mark.parametrize("seed", range(int(os.environ.get("FOVEAL_TEST_VISITS", "2"))))
def test_the_export_is_what_the_rater_last_saw_as_saved(tmp_path, visit, seed):
    phase = ["screen", "compare"][seed % 2]
    study = create(tmp_path, phase, "--cases", 3 if seed % 2 else 1, raters=["Ada"])
    with served(study) as links:
        reading = Reading(study, links[0], visit, phase, seed)
        for action in reading.rng.choices(list(ACTIONS), list(ACTIONS.values()), k=STEPS):
            print(action, reading.tabs.index(reading.tab), reading.stored)
            getattr(reading, action)()
            reading.check()
