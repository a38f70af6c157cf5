// Unpack a case (see pack.py) and color its maps as render/overlay.py does.
const MOST_KEPT = 80;
const waiting = new Map(), unpacked = new Map();
window.fovealBlob = (name, text) => waiting.get(name)?.forEach((resolve) => resolve(text));

async function blob(name) {
  const text = DATA.blobs?.[name] ?? (await new Promise((resolve, reject) => {
    waiting.set(name, [...(waiting.get(name) ?? []), resolve]);
    const script = Object.assign(document.createElement("script"), { src: `${DATA.folder}${name}.js` });
    script.onload = () => (script.remove(), waiting.delete(name));
    script.onerror = () => reject(new Error(`The file ${DATA.folder}${name}.js is missing. Keep this page in its folder.`));
    document.head.append(script);
  }));
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  return new Blob([bytes]);
}

// The original lies at (left, top) of an input of wide x high. Its size is [high, wide], or one number for both.
function geometryOf([size, left, top, width, height]) {
  const [high, wide] = Array.isArray(size) ? size : [size, size];
  return { wide, high, left, top, width, height, isCropped: width > wide + 1 || height > high + 1 };
}

async function unpack(one) {
  const [picture, bytes] = await Promise.all([
    blob(one.picture).then((file) => createImageBitmap(file)),
    blob(one.id).then((file) => new Response(file.stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer()).then((all) => new Uint8Array(all)),
  ]);
  let at = bytes.indexOf(10) + 1;
  const header = JSON.parse(new TextDecoder().decode(bytes.subarray(0, at)));
  const grids = { map: new Map(), mask: new Map(), hidden: new Map() };
  for (const [kind, name, count, height, width] of header.grids) {
    const all = bytes.subarray(at, (at += count * height * width));
    for (let i = 1; i < all.length; i++) all[i] += all[i - 1];
    const layer = (_, i) => ({ width, height, values: all.subarray(i * width * height, (i + 1) * width * height) });
    grids[kind].set(name, Array.from({ length: count }, layer));
  }
  return { ...header, geometry: geometryOf(header.geometry), picture, maps: grids.map, masks: grids.mask, hidden: grids.hidden.get("")?.[0] };
}

function drawingOf(one) {
  if (!unpacked.has(one.id)) unpacked.set(one.id, unpack(one));
  if (unpacked.size > MOST_KEPT) unpacked.delete(unpacked.keys().next().value);
  return unpacked.get(one.id);
}

// Bilinear, with the centers of the pixels aligned, as in OpenCV.
function resized(grid, width, height) {
  const steps = (count, from) => Array.from({ length: count }, (_, i) => {
    const place = Math.min(from - 1, Math.max(0, ((i + 0.5) * from) / count - 0.5)), low = Math.floor(place);
    return [low, Math.min(from - 1, low + 1), place - low];
  });
  const across = steps(width, grid.width), source = grid.values, values = new Float32Array(width * height);
  steps(height, grid.height).forEach(([above, below, down], y) => {
    const first = above * grid.width, second = below * grid.width;
    for (let x = 0; x < width; x++) {
      const step = across[x], left = step[0], right = step[1], part = step[2];
      const upper = source[first + left] + part * (source[first + right] - source[first + left]);
      const lower = source[second + left] + part * (source[second + right] - source[second + left]);
      values[y * width + x] = upper + down * (lower - upper);
    }
  });
  return { width, height, values };
}

// From 0 to 1 at the model's size, and then from the model's input back to the original.
function restored(grid, { wide, high, left, top, width, height }, canvas) {
  const input = resized(grid, wide, high).values, values = new Float32Array(width * height);
  let least = Infinity, most = -Infinity;
  for (const value of input) (least = Math.min(least, value)), (most = Math.max(most, value));
  for (let y = Math.max(0, -top); most > least && y < Math.min(height, high - top); y++) {
    for (let x = Math.max(0, -left); x < Math.min(width, wide - left); x++) {
      values[y * width + x] = (input[(y + top) * wide + x + left] - least) / (most - least);
    }
  }
  return resized({ width, height, values }, canvas.width, canvas.height).values;
}

function fit(canvas, picture, side) {
  const scale = side / Math.max(picture.width, picture.height);
  [canvas.width, canvas.height] = [picture.width, picture.height].map((length) => Math.max(1, Math.round(length * scale)));
  return canvas.getContext("2d", { willReadFrequently: true });
}

function paint(canvas, drawing, layers, opacity, side, isOriginal = false) {
  const pen = fit(canvas, drawing.picture, side), { look } = DATA;
  pen.drawImage(drawing.picture, 0, 0, canvas.width, canvas.height);
  if (!isOriginal) blacken(canvas, drawing);
  if (!layers || !opacity) return;
  const image = pen.getImageData(0, 0, canvas.width, canvas.height), pixels = image.data;
  const maps = layers.map((grid) => restored(grid, drawing.geometry, canvas));
  // The picture turns gray as the map fades in, so that at the usual opacity all color is the map's.
  const grayness = Math.min(1, opacity / look.opacity), single = maps.length === 1;
  for (let i = 0, at = 0; at < pixels.length; i++, at += 4) {
    const gray = (look.dimmed * (pixels[at] + pixels[at + 1] + pixels[at + 2])) / 3;
    const ramp = look.ramp[Math.min(255, Math.floor(256 * maps[0][i]))], strength = Math.sqrt(maps[0][i]);
    for (let color = 0; color < 3; color++) {
      let level = pixels[at + color] + grayness * (gray - pixels[at + color]);
      if (single) level += (ramp[color] - level) * opacity * strength;
      else for (let k = 0; k < 2; k++) level += (look.layers[k][0][color] - level) * opacity * maps[k][i];
      pixels[at + color] = level;
    }
  }
  pen.putImageData(image, 0, 0);
}

// What a remedy or a setting hid from the model is black, as the model saw it.
function blacken(canvas, drawing) {
  if (!drawing.hidden) return;
  const pen = canvas.getContext("2d"), image = pen.getImageData(0, 0, canvas.width, canvas.height);
  restored(drawing.hidden, drawing.geometry, canvas).forEach((share, i) => share > 0.5 && image.data.fill(0, 4 * i, 4 * i + 3));
  pen.putImageData(image, 0, 0);
}

// Each mask's edge, or all of a thin one, and a dashed box round what the model saw of a larger image.
function outline(canvas, drawing, names) {
  const pen = fit(canvas, drawing.picture, 1100), { width, height } = canvas, image = pen.createImageData(width, height);
  for (const [name, color] of DATA.outlines.filter(([name]) => names.includes(name))) {
    const mask = restored(drawing.masks.get(name)[0], drawing.geometry, canvas), thin = drawing.thin.includes(name);
    const pixel = [...color, thin ? 150 : 255], near = [-2, 2, -2 * width, 2 * width];
    for (let i = 0; i < mask.length; i++) {
      if (mask[i] >= 0.45 && (thin || near.some((step) => mask[i + step] < 0.45))) image.data.set(pixel, 4 * i);
    }
  }
  pen.putImageData(image, 0, 0);
  const { wide, high, left, top, width: across, height: down, isCropped } = drawing.geometry;
  if (isCropped) {
    pen.setLineDash([10, 10]);
    Object.assign(pen, { strokeStyle: "#bbb", lineWidth: 2 });
    pen.strokeRect((-left * width) / across, (-top * height) / down, (wide * width) / across, (high * height) / down);
  }
}
