// All that a rater's page knows and decides. It draws nothing, stores nothing and imports nothing,
// so the online and the offline page share it, and a test can run it alone.

export const CANNOT = "cannot-assess";
// A picture must have been on screen for so many milliseconds before a score counts.
export const GLANCE = 350;

const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

// The answers. `item.answer` is the one that is stored. The outbox holds the changes that are not
// stored yet, in order. `told` remembers which answers the rater knows were not kept.
export class Answers {
  constructor(session, { newId, told }) {
    Object.assign(this, { newId, told, oneAnswer: session.oneAnswer, outbox: [], undoable: [] });
    this.byId = new Map(session.items.map((item) => [item.id, item]));
    // What the study did not keep, and what it could not even read.
    Object.assign(this, { unkept: session.unkept, unreadable: [] });
    // "locked" or "revoked". The page then shows only what is stored.
    this.closed = session.locked ? "locked" : "";
    this.noteSchedule(session);
  }

  // The answers that were not kept, and of which the rater has not been told.
  get notices() {
    return [...this.unkept, ...this.unreadable].filter(({ answer }) => !this.told.get(answer.id));
  }

  acknowledge({ answer }) {
    this.told.set(answer.id, {});
  }

  // Whether an answer that was not kept could be given again now.
  canRepeat({ answer, reason }) {
    const item = this.byId.get(answer.item);
    return Boolean(item) && ["conflict", "replaced"].includes(reason) && !this.closed && !this.isFinal(item);
  }

  repeat({ answer, slots }) {
    const item = this.byId.get(answer.item);
    const scores = this.of(item).scores.map((stored, slot) => (slots.includes(slot) ? answer.scores[slot] : stored));
    this.change(item, "scores", scores, answer.seconds);
  }

  blank(item) {
    return { id: null, scores: Array(this.oneAnswer ? 2 : item.panels).fill(null), comment: "", seconds: 0 };
  }

  of(item) {
    const waiting = this.closed ? null : this.outbox.findLast((entry) => entry.answer.item === item.id);
    return waiting?.answer ?? item.answer ?? this.blank(item);
  }

  isDone(item) {
    return !this.of(item).scores.includes(null);
  }

  isFinal(item) {
    return Boolean(item.final) && this.isDone(item);
  }

  // A change made by typing is held back until `release`, and the next letter replaces it.
  write(item, change, held = false) {
    const { id, scores, comment, seconds } = this.of(item);
    const last = this.outbox.at(-1);
    const previous = held && last?.held && last.answer.id === id ? this.outbox.pop().answer.previous : id;
    this.release();
    this.outbox.push({ answer: { item: item.id, id: this.newId(), previous, scores, comment, seconds, ...change }, held });
  }

  release() {
    for (const entry of this.outbox) entry.held = false;
  }

  // What is typed after this is another step for undo.
  endTyping() {
    this.release();
    this.typing = null;
  }

  // A change that can be undone. `field` is "scores" or "comment".
  change(item, field, value, seconds) {
    const before = this.of(item);
    if (same(before[field], value)) return;
    const step = { item, field, value: before[field] };
    const stillTyping = field === "comment" && this.typing?.item === item && this.typing === this.undoable.at(-1);
    if (!stillTyping) this.undoable.push((this.typing = step));
    if (field !== "comment") this.typing = null;
    this.write(item, { [field]: value, seconds: this.isFinal(item) ? before.seconds : seconds }, field === "comment");
    // Undo must not reach past a final answer to an earlier page, as if that were the last change.
    if (field === "scores" && item.final) this.undoable = [];
  }

  // Restores what was there before this tab's last change, and returns that item.
  undo() {
    const step = this.undoable.pop();
    if (step) this.write(step.item, { [step.field]: step.value });
    return step?.item;
  }

  // The store has this entry, or has logged it. The page's answer now is `current`.
  confirm(entry, { current, unkept }) {
    this.outbox = this.outbox.filter((other) => other !== entry);
    this.unkept = unkept ?? this.unkept;
    const item = this.byId.get(entry.answer.item);
    if (!item) return; // of an earlier sitting
    item.answer = entry.answer;
    this.adopt(item, current);
  }

  refuse(entry) {
    const [{ answer }, item] = [entry, this.byId.get(entry.answer.item)];
    const current = item?.answer ?? null;
    const slots = [...answer.scores.keys()].filter((slot) => answer.scores[slot] !== (current?.scores[slot] ?? null));
    const hasComment = answer.comment !== (current?.comment ?? "");
    this.unreadable.push({ answer, reason: "unreadable", slots, hasComment, current, ...(item && this.placeOf(item)) });
    this.confirm(entry, { current });
  }

  // Pages are counted within their sitting, and the practice apart from the rest.
  placeOf(item) {
    const alike = [...this.byId.values()].filter((other) => other.practice === item.practice);
    return { page: alike.indexOf(item) + 1, practice: item.practice };
  }

  // Takes the store's answer. Undo never erases an answer that was given elsewhere.
  adopt(item, answer) {
    if (answer?.id !== item.answer?.id) this.undoable = this.undoable.filter((step) => step.item !== item);
    item.answer = answer;
  }

  catchUp(news) {
    this.closed = news.locked ? "locked" : "";
    this.unkept = news.unkept ?? this.unkept;
    if ("firstPage" in news) this.noteSchedule(news);
    for (const { answer, ...about } of news.items) {
      const item = this.byId.get(about.id);
      if (item) this.adopt(Object.assign(item, about), answer);
    }
  }

  noteSchedule({ firstPage, closes, opens }) {
    this.schedule = { firstPage, closes, opens };
  }

  // Whether the study now has other pages for this rater, since a sitting has closed or opened.
  get outdated() {
    return this.schedule.firstPage !== (this.byId.keys().next().value ?? null);
  }
}

// Where the rater is, what is on screen, and whether a score counts. Panel 0 is the original.
// `hint` names one of the texts, which says why something did not happen. `drafts` keeps the
// decisions that are chosen and not yet saved, so that they outlast a reload.
export class Visit {
  constructor(session, answers, { now, drafts }) {
    Object.assign(this, { session, answers, now, drafts, items: session.items, item: null, hint: "" });
    Object.assign(this, { view: session.items.length ? "welcome" : "end", wantsOptional: false });
    // The chosen map, from 0. After its first score the choice moves on, unless it is `pinned`.
    Object.assign(this, { chosen: 0, pinned: false, draft: null });
    // The time on each page that was left, and the page whose score turned to this one.
    Object.assign(this, { left: new Map(), justScored: null });
    // Since when each panel is on screen, whether the maps are hidden, and the time on this page.
    Object.assign(this, { since: new Map(), hidden: false, seconds: 0, clock: null });
    // The panels whose pictures fail to arrive, and whether this page waits for a save that fails.
    Object.assign(this, { missing: [], cutOff: false });
  }

  get offered() {
    const all = this.wantsOptional || this.items.some((item) => item.optional && this.answers.of(item).id);
    return this.items.filter((item) => all || !item.optional);
  }

  get open() {
    return this.offered.filter((item) => !this.answers.isDone(item));
  }

  get scores() {
    return (!this.answers.closed && !this.answers.isFinal(this.item) && this.draft) || this.answers.of(this.item).scores;
  }

  canOpen(item) {
    return !item.after || this.answers.isDone(this.answers.byId.get(item.after));
  }

  neighbor(step) {
    const pages = this.offered.filter((item) => item === this.item || this.canOpen(item));
    return pages[(this.view === "room" ? pages.indexOf(this.item) : pages.length) + step];
  }

  // Without an item, to the end. Going somewhere never changes an answer.
  go(item) {
    this.answers.endTyping();
    this.tick();
    this.left.set(this.item, this.seconds);
    Object.assign(this, { view: item ? "room" : "end", item: item ?? null, hint: "", draft: null, pinned: false });
    Object.assign(this, { since: new Map(), hidden: false, clock: null, missing: [], cutOff: false, justScored: null });
    if (!item) return;
    const { scores, seconds } = this.answers.of(item);
    const earlier = this.drafts.get(item.id);
    // A draft is dropped if the page got another answer meanwhile.
    const draft = earlier && same(earlier.over, scores) ? earlier : null;
    this.draft = draft?.scores ?? null;
    this.seconds = Math.max(seconds, draft?.seconds ?? 0, (!this.answers.isDone(item) && this.left.get(item)) || 0);
    this.chosen = this.session.oneAnswer ? 0 : Math.max(0, scores.indexOf(null));
  }

  setDraft(scores) {
    this.draft = scores;
    this.tick();
    if (scores) this.drafts.set(this.item.id, { scores, seconds: this.seconds, over: this.answers.of(this.item).scores });
    else this.drafts.delete(this.item.id);
  }

  resume() {
    this.go(this.open[0]);
  }

  back() {
    if (this.neighbor(-1)) this.go(this.neighbor(-1));
  }

  next() {
    const { oneAnswer } = this.session;
    if (oneAnswer && !this.answers.closed) {
      // No page of a sequential case can be skipped, or its last arm would lose the hard cases.
      // One that cannot be shown stays open, so that it holds up no other case.
      const needsAnswer = (this.draft || this.item.final || this.item.after) && !this.cutOff && !this.missing.length;
      const isWhole = !this.scores.includes(null);
      if (needsAnswer && !isWhole) return (this.hint = "unfinished");
      if (this.draft && isWhole && !this.answers.isFinal(this.item)) this.saveDraft();
    }
    this.go(this.neighbor(1));
  }

  undo() {
    if (this.answers.closed) return;
    if (this.draft) return this.setDraft(null);
    const item = this.answers.undo();
    if (!item) return;
    if (item !== this.item || this.view !== "room") this.go(item);
    this.chosen = this.session.oneAnswer || this.answers.isDone(item) ? this.chosen : this.scores.indexOf(null);
    this.hint = "undone";
  }

  choose(map, pinned = false) {
    if (this.item.panels) Object.assign(this, { chosen: (map + this.item.panels) % this.item.panels, pinned, hint: "" });
  }

  // The drawing reports which panels it shows. None, while something covers them.
  see(panels, { missing = [], cutOff = false } = {}) {
    this.tick();
    Object.assign(this, { missing, cutOff });
    this.clock = panels.length ? this.now() : null;
    const shown = panels.filter((panel) => this.since.has(panel) || !panel || !this.hidden);
    this.since = new Map(shown.map((panel) => [panel, this.since.get(panel) ?? this.now()]));
  }

  tick() {
    if (this.clock === null) return;
    this.seconds += (this.now() - this.clock) / 1000;
    this.clock = this.now();
  }

  save(field, value) {
    this.tick();
    this.answers.change(this.item, field, value, this.seconds);
  }

  comment(text) {
    if (this.view === "room" && !this.answers.closed && !this.item.withheld) this.save("comment", text);
  }

  // Whether a comment could be about either map: the one on screen, or the one just scored.
  get commentIsAmbiguous() {
    return Boolean(this.justScored) && !this.answers.of(this.item).comment;
  }

  commentOn(item) {
    if (item !== this.item) this.go(item);
    this.justScored = null;
  }

  // Why a score for this panel would not count now, or "".
  objection(panel, value) {
    if (this.answers.isFinal(this.item)) return "final";
    if (this.item.withheld) return "withheld";
    // Or a picture that is lost for good would keep a case or a sitting open for ever.
    if (this.missing.includes(panel)) return value === CANNOT ? "" : "missing";
    if (this.hidden && !this.session.oneAnswer) return "hidden";
    if (this.now() - this.since.get(panel) >= GLANCE) return "";
    // The wait starts again. Or the rest of a quick run of keys would count, for the wrong panels.
    for (const shown of this.since.keys()) this.since.set(shown, this.now());
    return "too_soon";
  }

  // `slot` is the map's number, or for a decision, 0 for the diagnosis and 1 for the confidence.
  score(slot, value) {
    if (this.view !== "room" || this.answers.closed) return;
    this.hint = this.objection(this.session.oneAnswer ? this.item.panels : slot + 1, value);
    if (this.hint) return;
    if (this.session.oneAnswer) return this.decide(slot, value);
    const [item, wasDone, isCorrection] = [this.item, this.answers.isDone(this.item), this.scores[slot] !== null];
    const scores = this.scores.map((old, place) => (place === slot ? value : old));
    this.save("scores", scores);
    if (this.session.scoreTurnsPage) {
      const later = (other) => this.items.indexOf(other) > this.items.indexOf(item);
      this.go(wasDone ? this.neighbor(1) : this.open.find(later));
      return (this.justScored = item);
    }
    const open = [scores.indexOf(null, slot), slot].find((place) => place >= 0);
    this.chosen = this.pinned || isCorrection ? slot : open;
  }

  // A decision is saved only whole. One that will be final also waits for `next`.
  decide(slot, value) {
    const [diagnosis, confidence] = this.scores;
    if (slot === 1 && !Number.isInteger(diagnosis)) return (this.hint = "diagnosis_first");
    const kept = value === CANNOT ? CANNOT : Number.isInteger(confidence) ? confidence : null;
    this.setDraft(slot === 0 ? [value, kept] : [diagnosis, value]);
    if (!this.item.final && !this.draft.includes(null)) this.saveDraft();
  }

  saveDraft() {
    this.save("scores", this.draft);
    this.setDraft(null);
  }
}
