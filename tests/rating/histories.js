// Synthetic raters' random histories, played on the page's own state and saving.

const load = (source) => import(URL.createObjectURL(new Blob([source], { type: "text/javascript" })));
const [{ Answers, Visit }, { InBrowser, OnServer, Saver, Shelf }] = await Promise.all(window.sources.map(load));
const waiting = new Map();

// Each history gets its reply, and runs until it next asks the study in Python, or ends.
// They take turns, so that one call from Python serves them all.
window.advance = async (replies, ...rules) => {
  const requests = {};
  for (const [seed, reply] of Object.entries(replies)) {
    requests[seed] = await new Promise((ask, fail) => {
      const own = waiting.get(seed);
      waiting.set(seed, { ...own, ask, fail });
      if (own) return own.resume(reply);
      const study = (...request) =>
        new Promise((resume) => {
          const [turn, clock] = [waiting.get(seed), Date.now];
          turn.resume = (next) => ((Date.now = clock), resume(next));
          turn.ask(request);
        });
      play(study, Number(seed), ...rules).then((history) => study("end", history), (error) => waiting.get(seed).fail(error));
    });
  }
  return JSON.stringify(requests);
};

// Returns what the rater confirmed, and of which answers they were told that they were not kept.
async function play(study, seed, steps, worksOffline) {
  let [state, time, ids, words] = [seed * 7919 + 1, 0, 0, 0];
  Date.now = () => ++time;
  const random = () => (state = (state * 48271) % 2147483647) / 2147483647;
  const pick = (list) => list[Math.floor(random() * list.length)];
  const [confirmed, told] = [[], []];

  function device(offline) {
    const kept = Object.create({
      getItem: (key) => kept[key] ?? null,
      setItem: (key, value) => (kept[key] = value),
      removeItem: (key) => delete kept[key],
    });
    return { offline, storage: () => kept, network: "up", page: null, files: [] };
  }

  const sender = (own) => async (address, { body }) => {
    if (own.network === "down") throw new Error("no network");
    const reply = await (body ? study("answer", body) : study("changes", Number(address.split("=")[1])));
    if (own.network === "loses replies") throw new Error("no reply");
    return { status: 200, json: () => reply };
  };

  async function open(tab) {
    const own = tab.device;
    if (own.offline) own.page ??= await study("offline_page");
    if (own.offline ? !own.page : own.network !== "up") return;
    const session = own.offline ? structuredClone(own.page) : await study("page");
    const shelf = (name) => new Shelf(session, name, own.storage);
    tab.store = own.offline ? new InBrowser(session, own.storage) : new OnServer(session, "", sender(own));
    tab.answers = new Answers(session, { newId: () => (++ids).toString(16).padStart(24, "0"), told: shelf("told") });
    tab.visit = new Visit(session, tab.answers, { now: () => time, drafts: shelf("drafts") });
    tab.saver = new Saver(tab.answers, tab.store, shelf("unsent"), () => {});
    const write = tab.answers.write.bind(tab.answers);
    tab.answers.write = (item, ...rest) => {
      const seen = tab.answers.of(item);
      write(item, ...rest);
      confirmed.push({ seen, answer: tab.answers.of(item) });
    };
    await tab.saver.run();
    if (session.items.length) tab.visit.resume();
  }

  async function merge(file, replace) {
    told.push(...(await study("merge", file, replace)));
  }

  function look({ visit }) {
    if (visit.view !== "room" || random() < 0.3) visit.go(pick(visit.offered.filter((item) => visit.canOpen(item))));
    // As in the page, a withheld item has no pictures.
    visit.see(visit.item.withheld ? [] : Array.from({ length: visit.item.panels + 1 }, (_, panel) => panel));
    time += 1000;
  }

  function answer({ visit }) {
    if (!visit.session.oneAnswer) return visit.score(Math.floor(random() * visit.item.panels), pick([0, 1, 2, 3, "cannot-assess"]));
    visit.score(0, pick([0, 1]));
    visit.score(1, pick([1, 2, 3]));
    if (random() < 0.9) visit.next();
  }

  const ON_A_PAGE = {
    answer,
    comment: ({ visit, answers }) => {
      visit.comment(`${random() < 0.7 ? answers.of(visit.item).comment : ""}<${++words}>`);
      answers.endTyping();
    },
    undo: ({ visit }) => visit.undo(),
    repeat: ({ answers }) => answers.notices.filter((one) => answers.canRepeat(one)).forEach((one) => answers.repeat(one)),
  };
  const ANYWHERE = {
    reload: open,
    poll: (tab) => tab.saver?.catchUp(),
    network: ({ device }) => (device.network = pick(["up", "up", "down", "loses replies"])),
    lock: () => study("lock", random() < 0.4),
    wait: () => ((time += 6000), study("wait", pick([0.2, 2, 30]))),
    sendFile: ({ device, store }) => {
      if (!device.offline || !store) return;
      device.files.push(store.file());
      return merge(pick(device.files.slice(-2)), random() < 0.3);
    },
    newPage: (tab) => tab.device.offline && ((tab.device.page = null), open(tab)),
  };
  const WEIGHTS = { answer: 16, comment: 3, undo: 3, repeat: 2, reload: 3, poll: 3, network: 3, lock: 1, wait: 2, sendFile: 4, newPage: 1 };
  const actions = Object.entries(WEIGHTS).flatMap(([name, weight]) => Array(weight).fill(name));

  const [desk, ward, home] = [device(false), device(false), device(worksOffline)];
  const tabs = [desk, desk, ward, home, home, device(worksOffline)].map((own) => ({ device: own }));
  const settle = async (tab) => {
    await tab.saver?.run();
    told.push(...(tab.answers?.notices ?? []).map(({ answer }) => answer.id));
    if (tab.answers?.outdated && !tab.answers.outbox.length) await open(tab);
  };

  let tab = tabs[0];
  for (let step = 0; step < steps; step++) {
    if (random() < 0.35) tab = pick(tabs);
    const action = pick(actions);
    if (!tab.visit) await open(tab);
    if (action in ANYWHERE) await ANYWHERE[action](tab);
    else if (tab.visit?.items.length) (look(tab), ON_A_PAGE[action](tab));
    await settle(tab);
  }

  // In the end every file is sent in, and each browser opens the link once more.
  await study("lock", false);
  for (const one of tabs) {
    one.device.network = "up";
    if (one.device.offline && one.store) await merge(one.store.file(), false);
    else if (!one.device.offline) (await open(one), await settle(one));
  }
  await open(tabs[0]);
  await settle(tabs[0]);
  return { confirmed, told };
}
