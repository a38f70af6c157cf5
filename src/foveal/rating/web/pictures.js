// Fetch and decode the pictures of the pages nearby, so that a page appears at once.

// A browser opens six connections to a server. Pictures must leave some free, or a picture that
// never arrives would hold up every save. Those of later pages take fewer still.
const [FOR_THIS_PAGE, FOR_OTHER_PAGES] = [4, 2];
// In milliseconds: how long a request may bring nothing, and the pause before the next try.
const [PATIENCE, PAUSE] = [8000, 1000];
// The key of the original with all its pixels. The other keys are the panels' numbers.
const WHOLE = "whole";

export class Pictures {
  // For each item, a Map from a key to { bitmap, request, failed, resting }.
  cache = new Map();
  underWay = 0;

  constructor(store, onChange) {
    Object.assign(this, { store, onChange });
  }

  // The first item is the one on screen. The pictures of items that are not listed are let go.
  // Those of a withheld item cannot be had yet.
  keep(items) {
    const wanted = items.filter((item) => item && !item.withheld);
    for (const [item, own] of this.cache) {
      if (wanted.includes(item)) continue;
      for (const picture of own.values()) (picture.request?.abort(), picture.bitmap?.close());
    }
    const blank = (item) => new Map(Array.from({ length: item.panels + 1 }, (_, panel) => [panel, {}]));
    this.cache = new Map(wanted.map((item) => [item, this.cache.get(item) ?? blank(item)]));
    this.startRequests();
  }

  // A panel's picture, or undefined while it loads.
  of(item, panel) {
    return this.cache.get(item)?.get(panel).bitmap;
  }

  failed(item, panel) {
    return Boolean(this.cache.get(item)?.get(panel).failed);
  }

  // The original with enough pixels for this width. The whole file is fetched when first needed.
  original(item, width) {
    const [own, opening] = [this.cache.get(item), this.of(item, 0)];
    if (width <= opening.width || item.pixels <= opening.width) return opening;
    if (!own.has(WHOLE)) (own.set(WHOLE, {}), this.startRequests());
    return own.get(WHOLE).bitmap ?? opening;
  }

  startRequests() {
    [...this.cache].forEach(([item, own], place) => {
      for (const [key, picture] of own) {
        const hasRoom = this.underWay < (place ? FOR_OTHER_PAGES : FOR_THIS_PAGE);
        if (hasRoom && !picture.bitmap && !picture.request && !picture.resting) this.load(item, key, picture);
      }
    });
  }

  async load(item, key, picture) {
    picture.request = new AbortController();
    this.underWay += 1;
    try {
      const address = key === WHOLE ? this.store.address(item, 0, true) : this.store.address(item, key, key > 0);
      Object.assign(picture, { bitmap: await createImageBitmap(await download(address, picture.request)), failed: false });
    } catch {
      // The network is down, the file is gone, or a proxy sent something else.
      Object.assign(picture, { failed: true, resting: true });
      setTimeout(() => ((picture.resting = false), this.startRequests()), PAUSE);
    }
    picture.request = null;
    this.underWay -= 1;
    this.startRequests();
    this.onChange(item);
  }
}

// A slow download goes on for as long as it takes. One that has stalled is given up.
async function download(address, request) {
  let timer;
  const wait = () => (clearTimeout(timer), (timer = setTimeout(() => request.abort(), PATIENCE)));
  wait();
  try {
    const response = await fetch(address, { signal: request.signal });
    const [reader, parts] = [response.body.getReader(), []];
    for (let part = await reader.read(); !part.done; part = await reader.read()) (parts.push(part.value), wait());
    return new Blob(parts, { type: response.headers.get("Content-Type") });
  } finally {
    clearTimeout(timer);
  }
}
