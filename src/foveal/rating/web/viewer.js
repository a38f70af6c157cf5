// One zoom and one position for all panels: by wheel, drag, pinch, double click or buttons.

const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
// At the most, one pixel of the file is this many pixels of the window.
const CLOSEST = 4;

export class Viewer {
  // `picture()` gives its aspect, its file's width in pixels, and the size of its frames.
  constructor(stage, picture, onMove) {
    Object.assign(this, { picture, onMove, pointers: new Map() });
    this.reset();
    // A place is in pixels from the middle of the frame.
    const inFrame = (action) => (event) => {
      const box = event.target.closest(".frame")?.getBoundingClientRect();
      if (!box || event.target.closest("button")) return;
      action(event, { x: event.clientX - box.x - box.width / 2, y: event.clientY - box.y - box.height / 2 });
    };
    const wheel = inFrame((event, at) => {
      event.preventDefault();
      // By the distance, since a trackpad sends many small steps. Its pinch comes with Ctrl.
      const distance = event.deltaY * (event.deltaMode ? 33 : event.ctrlKey ? 4 : 1);
      this.zoom(Math.exp(-clamp(distance, -120, 120) / 550), at);
    });
    stage.addEventListener("wheel", wheel, { passive: false });
    // Not if the first click was on a button of the page before.
    stage.ondblclick = inFrame((_, at) => this.presses > 1 && this.zoom(this.scale > 1 ? 0 : 2.5, at));
    stage.onpointerdown = inFrame((event, at) => {
      event.target.setPointerCapture(event.pointerId);
      this.pointers.set(event.pointerId, { x: event.clientX, y: event.clientY, at });
      this.presses += 1;
    });
    stage.onpointermove = inFrame((event, at) => this.drag(event.pointerId, { x: event.clientX, y: event.clientY, at }));
    stage.onpointerup = stage.onpointercancel = (event) => this.pointers.delete(event.pointerId);
  }

  // x and y are the point in the middle of the frame, as shares of the picture.
  reset() {
    this.pointers.clear();
    Object.assign(this, { scale: 1, x: 0.5, y: 0.5, presses: 0 });
  }

  // Where the whole picture lies in a frame, in pixels.
  get box() {
    const { aspect, wide, high } = this.picture();
    const width = Math.min(wide, high * aspect) * this.scale;
    const height = width / aspect;
    const inside = (share, size, room) => (size <= room ? 0.5 : clamp(share, room / size / 2, 1 - room / size / 2));
    [this.x, this.y] = [inside(this.x, width, wide), inside(this.y, height, high)];
    return { left: wide / 2 - this.x * width, top: high / 2 - this.y * height, width, height };
  }

  // `at` stays where it is.
  zoom(factor, at = { x: 0, y: 0 }) {
    const { width, height } = this.box;
    const most = Math.max(CLOSEST, (CLOSEST * this.picture().pixels * this.scale) / width);
    const grown = clamp(this.scale * factor, 1, most) / this.scale;
    this.scale *= grown;
    this.x += (at.x / width) * (1 - 1 / grown);
    this.y += (at.y / height) * (1 - 1 / grown);
    this.onMove();
  }

  // To one pixel of the window for each pixel of the file, or back.
  realSize() {
    const factor = this.picture().pixels / this.box.width;
    this.zoom(Math.abs(factor - 1) < 0.01 ? 0 : factor);
  }

  // Distances are in the window, since two fingers may lie on two panels. `at` is in its own frame.
  drag(pointer, to) {
    const from = this.pointers.get(pointer);
    if (!from) return;
    this.pointers.set(pointer, to);
    const other = [...this.pointers].find(([id]) => id !== pointer)?.[1];
    const apart = (point) => Math.hypot(point.x - other.x, point.y - other.y) || 1e-3;
    if (other) return this.zoom(apart(to) / apart(from), other.at);
    const { width, height } = this.box;
    this.x -= (to.x - from.x) / width;
    this.y -= (to.y - from.y) / height;
    this.onMove();
  }
}
