// A heat map of each plate.
const FIRST_PLATES = 16;
const NORMALISED_LIMIT = 6;
const RAMPS = {
  normalised: [[33, 102, 172], [146, 197, 222], [245, 245, 243], [246, 178, 120], [196, 82, 15]],
  value: [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]],
};
// Blue means slower, as it does in the hit list.
if (data.high_is_slow) RAMPS.normalised.reverse();
const [plateRows, plateColumns] = data.shape;
const STEP = Math.max(14, Math.floor(720 / (plateColumns + 1)));
const plates = new Map();
for (const well of wells) {
  if (!plates.has(well.plate)) plates.set(well.plate, []);
  plates.get(well.plate).push(well);
}
let platesShown = FIRST_PLATES;

function colourAt(ramp, share) {
  const place = Math.min(Math.max(share, 0), 1) * (ramp.length - 1);
  const below = Math.min(Math.floor(place), ramp.length - 2);
  return ramp[below].map((low, channel) => Math.round(low + (place - below) * (ramp[below + 1][channel] - low)));
}

function limitsOf(key) {
  if (key === "normalised") return [-NORMALISED_LIMIT, NORMALISED_LIMIT];
  const values = Float64Array.from(wells.map((well) => well.value).filter((value) => value !== null)).sort();
  const tail = Math.floor(values.length / 200);
  return [values[tail] ?? 0, values[values.length - 1 - tail] ?? 1];
}

function markOf(well) {
  const hit = hits[well.entry];
  if (well.set_aside) return well.set_aside === "empty" ? "" : "×";
  return { negative: "○", positive: "+" }[hit.role] ?? (hit.hit ? "•" : "");
}

// A plate is drawn when it comes into view, so that the page opens at once.
function plateWhenSeen(own, key, limits) {
  const canvas = element("canvas", { width: STEP * (plateColumns + 1), height: STEP * (plateRows + 1) });
  const watcher = new IntersectionObserver((changes) => {
    if (!changes.some((change) => change.isIntersecting)) return;
    watcher.disconnect();
    drawPlate(canvas, own, key, limits);
  });
  if (plates.size > FIRST_PLATES) watcher.observe(canvas);
  else drawPlate(canvas, own, key, limits);
  listen(canvas, own);
  return canvas;
}

function drawPlate(canvas, own, key, [low, high]) {
  const pen = Object.assign(canvas.getContext("2d"), { textAlign: "center", textBaseline: "middle" });
  const write = (text, row, column) => pen.fillText(text, (column + 1.5) * STEP, (row + 1.55) * STEP);
  pen.font = `${Math.min(0.62 * STEP, 28)}px sans-serif`;
  pen.fillStyle = "#5f6975";
  new Map(own.map((well) => [well.row, well.well.replace(/\d+/, "")])).forEach((name, row) => write(name, row, -1));
  new Set(own.map((well) => well.column)).forEach((column) => write(column + 1, -1, column));
  for (const well of own) {
    const colour = well[key] === null ? [205, 209, 214] : colourAt(RAMPS[key], (well[key] - low) / (high - low || 1));
    pen.fillStyle = `rgb(${colour})`;
    pen.fillRect((well.column + 1) * STEP + 1, (well.row + 1) * STEP + 1, STEP - 2, STEP - 2);
    pen.fillStyle = colour[1] < 150 ? "#fff" : "#1d242c";
    write(markOf(well), well.row, well.column);
  }
}

function listen(canvas, own) {
  const tip = byId("tip");
  const wellAt = ({ offsetX, offsetY }) => {
    const [row, column] = [offsetY, offsetX].map((at) => Math.floor((at / canvas.clientWidth) * (plateColumns + 1)) - 1);
    return own.find((well) => well.row === row && well.column === column);
  };
  canvas.onmousemove = (event) => {
    const well = wellAt(event);
    tip.hidden = !well;
    if (!well) return;
    const hit = hits[well.entry];
    const result = well.set_aside ? `set aside: ${well.set_aside}` : `normalised ${fixed(well.normalised)}`;
    const name = hit ? titleOf(hit) : "";
    tip.textContent = `${well.well} ${name}\n${data.readout} ${number(well.value)}\n${result}`;
    tip.style.left = `${Math.min(event.clientX + 14, innerWidth - 200)}px`;
    tip.style.top = `${event.clientY + 14}px`;
  };
  canvas.onmouseleave = () => (tip.hidden = true);
  canvas.onclick = (event) => {
    const hit = hits[wellAt(event)?.entry];
    if (hit) showDetail(hit);
  };
}

function showPlates() {
  const key = document.querySelector("[name=heat]:checked").value;
  const limits = limitsOf(key);
  const format = key === "normalised" ? (limit) => `${fixed(limit)} SD` : number;
  [byId("heat-low").textContent, byId("heat-high").textContent] = limits.map((limit) => format(limit));
  byId("heat-ramp").style.background = `linear-gradient(to right, ${RAMPS[key].map((colour) => `rgb(${colour})`)})`;
  const figures = [...plates]
    .slice(0, platesShown)
    .map(([name, own]) => element("figure", {}, name, plateWhenSeen(own, key, limits)));
  byId("heat-maps").style.setProperty("--least", plateColumns > 24 || plates.size < 5 ? "min(420px, 100%)" : "270px");
  byId("heat-maps").replaceChildren(...figures);
  byId("more-plates").hidden = platesShown >= plates.size;
}

for (const choice of document.querySelectorAll("[name=heat]")) choice.onchange = showPlates;
byId("more-plates").onclick = () => {
  platesShown = plates.size;
  showPlates();
};
showPlates();
