// Lay out and paint a page's pictures, as large as the window allows.

import { $, make, onClick, session, texts, titleOf } from "rating/elements";
import { Viewer } from "rating/viewer";

// In pixels, as in the style sheet: between panels, and a panel's own scale.
const [GAP, SCALE] = [8, 44];
// Pictures stand side by side only if each has at least this size. On a phone, only at almost no cost.
const SMALLEST = 280;
const PHONE = matchMedia("(max-width: 499px), (max-height: 499px)");
const LOW = matchMedia("(max-height: 499px) and (orientation: landscape)");
const LANDSCAPE = matchMedia("(orientation: landscape)");

export class Panels {
  // "all" shows every panel, "pair" the original and the chosen map, and "one" a single panel.
  mode = "all";
  large = false;
  item = null;
  frames = [];

  constructor(pictures, { choose, enlarge, scaleFor, redraw }) {
    Object.assign(this, { pictures, choose, enlarge, scaleFor, stage: $("panels") });
    const later = () => (this.frame ??= requestAnimationFrame(() => ((this.frame = null), redraw())));
    const about = () => ({ aspect: this.item.aspect, pixels: this.pixels, ...this.size });
    this.viewer = new Viewer(this.stage, about, later);
    new ResizeObserver(later).observe(this.stage);
    addEventListener("resize", later);
  }

  get pixels() {
    return this.item.pixels || (this.pictures.of(this.item, 0)?.width ?? 1);
  }

  // Returns the panels that are on screen, and those that should be but fail to arrive.
  draw(item, chosen, hidden, cutOff) {
    if (item !== this.item) this.build(item);
    this.fit();
    const map = item.panels ? chosen + 1 : 0;
    const placed = { all: [...this.frames.keys()], pair: [0, map], one: [map] }[this.mode];
    // A map is drawn over the original, so it needs both. Those that do arrive appear together.
    const loaded = placed.filter((panel) => this.pictures.of(item, 0) && this.pictures.of(item, panel));
    const missing = placed.filter((panel) => this.pictures.failed(item, 0) || this.pictures.failed(item, panel));
    const shown = loaded.length + missing.length === placed.length ? loaded : [];
    this.stage.classList.toggle("loading", shown.length < placed.length);
    this.stage.classList.toggle("plain", hidden);
    this.stage.classList.toggle("zoomed", this.viewer.scale > 1);
    this.frames.forEach((frame, panel) => {
      frame.parentNode.hidden = !placed.includes(panel);
      frame.classList.toggle("empty", !shown.includes(panel));
      frame.dataset.why = texts[cutOff ? "withheld" : missing.includes(panel) ? "missing" : "loading"];
      frame.parentNode.classList.toggle("active", session.scaleInPanel && panel === map);
      frame.querySelector(".title").textContent = titleOf(hidden ? 0 : panel);
      frame.querySelector(".enlarge").title = this.large ? texts.shrink : texts.enlarge;
      if (shown.includes(panel)) this.paint(frame, panel && this.pictures.of(item, panel));
    });
    return { shown, missing };
  }

  build(item) {
    this.item = item;
    this.viewer.reset();
    this.frames = Array.from({ length: item.panels + 1 }, (_, panel) => {
      const corner = onClick(make("button", "enlarge", $("large").firstChild.cloneNode(true)), () => this.enlarge(panel));
      const layers = [make("canvas", panel ? "under" : ""), ...(panel ? [make("canvas", "overlay")] : [])];
      // Only its title marks a map. A press on the picture is the start of a pan or a zoom.
      const marks = panel && session.scaleInPanel;
      const title = marks ? onClick(make("button", "title"), () => this.choose(panel - 1)) : make("span", "title");
      const frame = make("figure", "frame", ...layers, make("figcaption", "", title), make("small", "zoom"), corner);
      return frame;
    });
    const scale = (panel) => (panel && session.scaleInPanel ? [this.scaleFor(panel - 1)] : []);
    this.stage.replaceChildren(...this.frames.map((frame, panel) => make("div", "panel", frame, ...scale(panel))));
    this.stage.dataset.item = item.id;
    // A study that kept only smaller pictures has the original burned into each map.
    this.stage.classList.toggle("burned", !item.pixels);
  }

  fit() {
    const rail = LOW.matches || (this.large && LANDSCAPE.matches);
    document.body.classList.toggle("rail", rail);
    const { aspect, panels } = this.item;
    const { width, height } = this.stage.getBoundingClientRect();
    const room = height + (rail ? 0 : $("tabs").offsetHeight);
    const tabsHeight = parseFloat(getComputedStyle(document.body).getPropertyValue("--tabs"));
    const grid = (mode, count, tabs, scale) => {
      const tries = Array.from({ length: count }, (_, less) => {
        const columns = count - less;
        const across = (width - GAP) / columns - GAP;
        const down = (room - (tabs && !rail ? tabsHeight : 0) - GAP) / Math.ceil(count / columns) - GAP - scale;
        return { mode, columns, tabs, across, down, wide: Math.min(across, down * aspect) };
      });
      return tries.reduce((best, other) => (other.wide > best.wide ? other : best));
    };
    const one = grid("one", 1, panels > 0, 0);
    const enough = Math.min(0.92 * one.wide, PHONE.matches ? Infinity : SMALLEST * Math.min(1, aspect));
    const several = [grid("all", panels + 1, false, session.scaleInPanel ? SCALE : 0), grid("pair", 2, true, 0)];
    const best = (panels && !this.large && several.slice(0, panels).find(({ wide }) => wide >= enough)) || one;
    // A frame grows past its picture where zooming can use the room.
    const [wide, high] = best === one || this.viewer.scale > 1 ? [best.across, best.down] : [best.wide, best.wide / aspect];
    [this.mode, this.size] = [best.mode, { wide: Math.max(1, Math.floor(wide)), high: Math.max(1, Math.floor(high)) }];
    document.body.dataset.mode = best.mode;
    $("tabs").hidden = !best.tabs;
    const sizes = { columns: best.columns, wide: `${this.size.wide}px`, high: `${this.size.high}px` };
    for (const [name, value] of Object.entries(sizes)) this.stage.style.setProperty(`--${name}`, value);
  }

  paint(frame, map) {
    const { left, top, width, height } = this.viewer.box;
    const original = this.pictures.original(this.item, width * devicePixelRatio);
    const place = [left, top, width, height].map((value) => value * devicePixelRatio);
    const painted = [original.width, this.size.wide, this.size.high, ...place].join();
    if (frame.painted === painted) return;
    frame.painted = painted;
    frame.querySelectorAll("canvas").forEach((canvas, layer) => {
      [canvas.width, canvas.height] = [this.size.wide, this.size.high].map((side) => Math.round(side * devicePixelRatio));
      const context = canvas.getContext("2d");
      // Shrinking without care would drop small lesions.
      context.imageSmoothingQuality = layer ? "low" : "medium";
      context.drawImage(layer ? map : original, ...place);
    });
    const reduced = width > original.width && (!this.item.pixels || original.width < this.item.pixels);
    const share = reduced ? texts.reduced : `${Math.round((100 * width) / this.pixels)}%`;
    frame.querySelector(".zoom").textContent = this.viewer.scale > 1 ? share : "";
  }
}
