// Two stores for answers, the server and this browser, and the loop that empties the outbox into one.
// Neither decides whether an answer is kept: keeping.py does, when the answer reaches the study.
// This file imports nothing, so a test can run it with another storage and another network.
//
// A store's post(answer) gives { saved, current, unkept }, { refused }, { revoked }, or {} if it
// could not be reached. Its changes() gives what the page lacks, { revoked } or {}.

// An entry that has waited so long on the shelf may belong to a tab that was closed.
const ORPHANED_AFTER = 5000;

export function newId() {
  const bytes = crypto.getRandomValues(new Uint8Array(12));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

// Entries that outlast a reload. One key for each, so that two tabs never write over each other's.
// `storage()` gives the browser's storage. What that refuses stays in `unshelved`, until the page closes.
export class Shelf {
  unshelved = new Map();
  last = 0;

  constructor(session, name, storage) {
    this.prefixes = session.shelves.map((shelf) => `foveal/${session.study}/${shelf}/${name}/`);
    this.storage = storage;
  }

  all() {
    const entries = [...this.unshelved.values()];
    try {
      const keys = Object.keys(this.storage()).filter((key) => this.prefixes.some((prefix) => key.startsWith(prefix)));
      entries.push(...keys.map((key) => JSON.parse(this.storage().getItem(key))));
    } catch {
      // A browser without storage has only what is unshelved.
    }
    entries.sort((a, b) => a.order - b.order);
    this.last = Math.max(this.last, entries.at(-1)?.order ?? 0);
    return entries;
  }

  get(id) {
    try {
      const stored = this.prefixes.map((prefix) => this.storage().getItem(prefix + id)).find(Boolean);
      return this.unshelved.get(id) ?? (stored && JSON.parse(stored));
    } catch {
      return this.unshelved.get(id);
    }
  }

  set(id, value) {
    this.last = Math.max(this.last + 1, Date.now());
    const entry = { ...value, order: this.last };
    try {
      this.storage().setItem(this.prefixes[0] + id, JSON.stringify(entry));
      this.unshelved.delete(id);
    } catch {
      this.unshelved.set(id, entry);
    }
  }

  delete(id) {
    this.unshelved.delete(id);
    try {
      for (const prefix of this.prefixes) this.storage().removeItem(prefix + id);
    } catch {
      // A browser without storage has nothing to remove.
    }
  }
}

export class OnServer {
  resting = "saved";

  // `send` is the browser's fetch.
  constructor(session, link, send) {
    Object.assign(this, { revision: session.revision, link, send });
  }

  address(item, panel, detail) {
    return `${this.link}/images/${item.id}/${panel}${detail ? "?detail=1" : ""}`;
  }

  post(answer) {
    return this.ask("answers", { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(answer) });
  }

  async changes() {
    const reply = await this.ask(`changes?since=${this.revision}`);
    this.revision = reply.revision ?? this.revision;
    return reply;
  }

  // A hospital's proxy may answer with a login page, so only the server's own word counts.
  async ask(path, options) {
    try {
      const response = await this.send(`${this.link}/${path}`, { ...options, signal: AbortSignal.timeout(10000) });
      const reply = await response.json();
      return reply.refused && response.status === 403 ? { revoked: true } : reply;
    } catch {
      return {};
    }
  }
}

export class InBrowser {
  constructor(session, storage) {
    Object.assign(this, { session, shelf: new Shelf(session, "answers", storage), filed: new Shelf(session, "filed", storage) });
    // The answers that the study had when this page was written.
    this.merged = new Set(session.merged);
  }

  get resting() {
    const last = this.unmerged().at(-1);
    const isFiled = !last || this.filed.get(last.id);
    if (this.shelf.unshelved.size) return isFiled ? "saved_in_file" : "failed_here";
    return isFiled ? "saved_here" : "not_in_file";
  }

  address(item, panel, detail) {
    return this.session.images[detail && !panel ? item.whole : item.images[panel]];
  }

  unmerged() {
    return this.shelf.all().map(({ answer }) => answer).filter(({ id }) => !this.merged.has(id));
  }

  post(answer) {
    if (!this.shelf.get(answer.id)) this.shelf.set(answer.id, { answer });
    return { saved: true, current: answer };
  }

  changes() {
    const latest = new Map(this.unmerged().map((answer) => [answer.item, answer]));
    return { locked: false, items: Array.from(latest, ([id, answer]) => ({ id, answer })) };
  }

  // The text of the answers file.
  file() {
    const [{ study, key }, answers] = [this.session, this.unmerged()];
    if (answers.length) this.filed.set(answers.at(-1).id, {});
    return JSON.stringify({ format: "foveal-answers", version: 1, study, key, answers });
  }
}

// One request at a time, and each page's answers in order. An entry leaves the outbox only when the
// store has it. One that fails holds up its own page's later answers, and no others.
export class Saver {
  running = null;
  behind = true;
  // The store's `resting` state as of the last exchange.
  resting = "";
  // The ids of the pages whose last save failed, and of those among them that are due another try.
  failing = new Set();
  due = new Set();
  // The entries that are on the shelf.
  shelved = new Set();

  constructor(answers, store, shelf, onChange) {
    Object.assign(this, { answers, store, shelf, onChange });
    this.takeOver(Infinity);
  }

  // One of the texts' words.
  get status() {
    const { closed, outbox, notices } = this.answers;
    if (closed) return closed;
    if (outbox.length) return this.failing.size ? "failed" : "saving";
    return notices.length ? "not_kept" : this.resting;
  }

  // Sends what another tab put on the shelf before that time. If both send it, it is stored once.
  takeOver(before) {
    const { outbox } = this.answers;
    for (const { answer, order } of this.shelf.all()) {
      if (order >= before || outbox.some((entry) => entry.answer.id === answer.id)) continue;
      outbox.push({ answer, held: false });
      this.shelved.add(outbox.at(-1));
    }
  }

  catchUp() {
    this.takeOver(Date.now() - ORPHANED_AFTER);
    [this.behind, this.due] = [true, new Set(this.failing)];
    return this.run();
  }

  // Call it after every change to the answers.
  keep() {
    const { outbox } = this.answers;
    for (const entry of outbox) if (!this.shelved.has(entry)) this.shelf.set(entry.answer.id, { answer: entry.answer });
    for (const entry of this.shelved) if (!outbox.includes(entry)) this.shelf.delete(entry.answer.id);
    this.shelved = new Set(outbox);
    for (const page of this.failing) if (!outbox.some(({ answer }) => answer.item === page)) this.failing.delete(page);
  }

  // Resolves when there is nothing more to do for now.
  run() {
    this.keep();
    return (this.running ??= Promise.resolve().then(() => this.exchange()));
  }

  async exchange() {
    try {
      for (;;) {
        const waiting = this.answers.closed === "revoked" ? [] : this.answers.outbox.filter(({ held }) => !held);
        const fresh = waiting.find(({ answer }) => !this.failing.has(answer.item));
        const again = waiting.find(({ answer }) => this.due.has(answer.item));
        if (fresh) await this.send(fresh);
        else if (this.behind) await this.fetchChanges();
        else if (again) await this.send(again);
        else break;
        this.resting = this.store.resting;
        this.keep();
        this.onChange();
      }
    } finally {
      this.running = null;
    }
  }

  async send(entry) {
    const [page, reply] = [entry.answer.item, await this.store.post(entry.answer)];
    this.due.delete(page);
    this.failing.delete(page);
    if (reply.revoked) this.answers.closed = "revoked";
    else if (reply.refused) this.answers.refuse(entry);
    else if ("saved" in reply) this.answers.confirm(entry, reply);
    else return this.failing.add(page);
    // An answer can open the next page or finish a sitting, and a lock may have kept it out.
    if (this.answers.oneAnswer || !reply.saved) this.behind = true;
  }

  async fetchChanges() {
    this.behind = false;
    const news = await this.store.changes();
    if (news.revoked) this.answers.closed = "revoked";
    else if (news.items) this.answers.catchUp(news);
  }
}
