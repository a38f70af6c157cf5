// Move the open case through the amounts of a drawn sign (see signs.py). Once the address has a `step`, the picture is shown without its map.
const signPictures = new Map();

function signPicture(name) {
  if (!signPictures.has(name)) signPictures.set(name, blob(name).then((file) => createImageBitmap(file)));
  if (signPictures.size > 20) signPictures.delete(signPictures.keys().next().value);
  return signPictures.get(name);
}

// Set the controls, and return the step to show, if there is one.
function showSignControls(one, state) {
  const sign = one.signs?.find(({ name }) => name === state.sign) ?? one.signs?.[0], slider = byId("sign-step");
  byId("case-signs").hidden = !sign;
  if (!sign) return null;
  const real = sign.steps.findIndex(([amount]) => amount === 0), isChosen = state.step in sign.steps && sign.name === state.sign;
  const place = isChosen ? Number(state.step) : real, [amount, answer, picture] = sign.steps[place];
  const move = (name, step) => change({ sign: name, step: String(step) }, { replace: true });
  setChoices("sign", one.signs.map(({ name }) => [name, name]));
  byId("sign-name").value = sign.name;
  Object.assign(slider, { max: sign.steps.length - 1, value: place, oninput: () => move(sign.name, slider.value) });
  const what = amount ? `Synthetic: ${sign.name}, amount ${String(+amount.toPrecision(2)).replace("-", "−")}` : "The real picture";
  const said = `${sign.of[0].toUpperCase()}${sign.of.slice(1)}: `;
  slider.ariaValueText = `${what}. ${said}${answer}`;
  byId("sign-answer").replaceChildren(said, make("b", {}, answer), amount ? ` (real picture: ${sign.steps[real][1]})` : " (real picture)");
  byId("sign-hint").textContent = `Slide right: ${sign.change}.`;
  return isChosen ? { what, picture } : null;
}

// The word is part of the picture, so that it stays there in a screenshot or a saved copy.
function paintSign(canvas, drawing, picture, isSynthetic) {
  const side = Math.max(picture.width, picture.height, 640), pen = fit(canvas, picture, side), size = side / 30;
  pen.drawImage(picture, 0, 0, canvas.width, canvas.height);
  blacken(canvas, drawing);
  if (!isSynthetic) return;
  Object.assign(pen, { font: `600 ${size}px system-ui, sans-serif`, fillStyle: "#fff", strokeStyle: "#000", lineWidth: size / 5, lineJoin: "round" });
  for (const write of [pen.strokeText, pen.fillText]) write.call(pen, "synthetic", size / 2, canvas.height - size / 2);
}
