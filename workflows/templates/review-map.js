// The map. Each image keeps its cell of a grid, in the colour of the group that it is in now. From afar a cell is a
// pixel of one bitmap, so drawing takes the same time for any number of images.
const map = {
  canvas: byId("map"),
  columns: data.cells.reduce((most, [x]) => Math.max(most, x + 1), 1),
  rows: data.cells.reduce((most, [, y]) => Math.max(most, y + 1), 1),
  view: { left: 0, top: 0, scale: 1 }, // where cell (0, 0) is on the canvas, and a cell's side
  isWhole: true,
  bitmap: null,
  captions: [],
  lookedAt: -1,
  drag: null,
  isDue: false,
};
const imageInCell = new Int32Array(map.columns * map.rows).fill(-1);
data.cells.forEach(([x, y], image) => (imageInCell[y * map.columns + x] = image));

// Turning by the golden angle keeps the hues of any few numbers apart.
const colourOf = remembering((number) => {
  if (number === "junk") return [200, 204, 210];
  return [0, 1, 2].map((third) => 150 + 85 * Math.cos(2.39996 * number + (2 * Math.PI * third) / 3));
});

function mapBitmap() {
  const pixels = new ImageData(map.columns, map.rows);
  data.cells.forEach(([x, y], image) => {
    const at = 4 * (y * map.columns + x);
    const isSelected = selection.has(image);
    pixels.data.set(isSelected ? [12, 40, 84] : colourOf(state.groupOf[image].number), at);
    pixels.data[at + 3] = 255;
  });
  const bitmap = element("canvas", { width: map.columns, height: map.rows });
  bitmap.getContext("2d").putImageData(pixels, 0, 0);
  return bitmap;
}

// A group may lie on several islands by now. Its caption is at the top of its part of the one with its middle member.
function mapCaptions() {
  return state.groups
    .filter((group) => !group.isJunk)
    .sort((a, b) => b.members.length - a.members.length)
    .map(({ members, usual, guess, number }) => {
      const island = data.groups[members[members.length >> 1]];
      const cells = members.filter((image) => data.groups[image] === island).map((image) => data.cells[image]);
      return {
        text: usual || (guess ? `${guess}?` : `${number}`),
        isGuess: !usual && guess,
        x: cells.reduce((sum, [x]) => sum + x, 0) / cells.length + 0.5,
        y: cells.reduce((top, [, y]) => Math.min(top, y), Infinity),
      };
    });
}

const cellAt = ({ x, y }) => ({ x: Math.floor((x - map.view.left) / map.view.scale), y: Math.floor((y - map.view.top) / map.view.scale) });

function imagesBetween(corner, opposite) {
  const [a, b] = [corner, opposite].map(cellAt);
  const found = [];
  for (let y = Math.max(Math.min(a.y, b.y), 0); y <= Math.min(Math.max(a.y, b.y), map.rows - 1); ++y) {
    for (let x = Math.max(Math.min(a.x, b.x), 0); x <= Math.min(Math.max(a.x, b.x), map.columns - 1); ++x) {
      if (imageInCell[y * map.columns + x] >= 0) found.push(imageInCell[y * map.columns + x]);
    }
  }
  return found;
}

function pointOnMap({ clientX, clientY }) {
  const { left, top } = map.canvas.getBoundingClientRect();
  return { x: clientX - left, y: clientY - top };
}

const imageUnder = (event) => imagesBetween(pointOnMap(event), pointOnMap(event))[0];

const mapPicture = recent(2500, (image) => {
  const picture = element("img", { onload: redrawMap });
  pictures.url(image).then((src) => src && (picture.src = src));
  return picture;
});

function drawPictures(pen, inView) {
  const { left, top, scale } = map.view;
  for (const image of inView) {
    const picture = mapPicture(image);
    const [x, y] = data.cells[image];
    const [width, height] = [picture.naturalWidth, picture.naturalHeight];
    const side = Math.min(width, height);
    const rim = selection.has(image) ? Math.max(scale / 8, 3) : Math.max(scale / 25, 1);
    pen.globalAlpha = isJunk(image) ? 0.3 : 1;
    if (side) pen.drawImage(picture, (width - side) / 2, (height - side) / 2, side, side, left + x * scale + rim, top + y * scale + rim, scale - 2 * rim, scale - 2 * rim);
  }
  pen.globalAlpha = 1;
}

// The larger groups come first, and a caption that would cover another is left out.
function drawCaptions(pen, width, height) {
  const { left, top, scale } = map.view;
  const drawn = [];
  Object.assign(pen, { textAlign: "center", lineJoin: "round", lineWidth: 4, strokeStyle: "#f6f8fa" });
  for (const caption of map.captions) {
    const [x, y] = [left + caption.x * scale, top + caption.y * scale - 3];
    if (x < 0 || x > width || y < 0 || y > height || drawn.length > 80) continue;
    const half = Math.min(3.5 * caption.text.length, 70) + 3;
    if (drawn.some((other) => Math.abs(other.x - x) < other.half + half && Math.abs(other.y - y) < 15)) continue;
    drawn.push({ x, y, half });
    Object.assign(pen, { font: `${caption.isGuess ? "italic" : "600"} 12px system-ui, sans-serif`, fillStyle: caption.isGuess ? "#8a5a00" : "#1c2430" });
    pen.strokeText(caption.text, x, y, 140);
    pen.fillText(caption.text, x, y, 140);
  }
}

function drawMap() {
  const { canvas } = map;
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  if (map.isWhole) {
    const scale = Math.min(wholeScale(), 100);
    map.view = { scale, left: (width - scale * map.columns) / 2, top: (height + 40 - scale * map.rows) / 2 };
  }
  const { left, top, scale } = map.view;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.imageSmoothingEnabled = scale < 2;
  pen.drawImage((map.bitmap ??= mapBitmap()), left, top, scale * map.columns, scale * map.rows);
  pen.imageSmoothingEnabled = true;
  const inView = scale >= 10 ? imagesBetween({ x: 0, y: 0 }, { x: width, y: height }) : [];
  if (inView.length <= (data.packs.names.length ? 500 : 2000)) drawPictures(pen, inView);
  drawCaptions(pen, width, height);
  Object.assign(pen, { lineWidth: 3, strokeStyle: "#d9640f" });
  if (map.lookedAt >= 0) {
    const [x, y] = data.cells[map.lookedAt];
    const side = Math.max(scale, 8);
    pen.strokeRect(left + (x + 0.5) * scale - side / 2, top + (y + 0.5) * scale - side / 2, side, side);
  }
  if (map.drag?.isBox) {
    const { start, last } = map.drag;
    Object.assign(pen, { lineWidth: 2, strokeStyle: "#1d5fa8" });
    pen.strokeRect(start.x, start.y, last.x - start.x, last.y - start.y);
  }
}

function redrawMap() {
  if (map.isDue) return;
  map.isDue = true;
  requestAnimationFrame(() => {
    map.isDue = false;
    drawMap();
  });
}

function recolourMap() {
  map.bitmap = null;
  redrawMap();
}

const wholeScale = () => Math.min((map.canvas.clientWidth - 30) / map.columns, (map.canvas.clientHeight - 70) / map.rows);

function panMap(across, down) {
  Object.assign(map, { isWhole: false, view: { ...map.view, left: map.view.left + across, top: map.view.top + down } });
  redrawMap();
}

function zoomMap(factor, { x, y } = { x: map.canvas.clientWidth / 2, y: map.canvas.clientHeight / 2 }) {
  const { left, top, scale } = map.view;
  map.view.scale = Math.min(Math.max(scale * factor, wholeScale() / 2), 240);
  panMap((left - x) * (map.view.scale / scale - 1), (top - y) * (map.view.scale / scale - 1));
}

function showWholeMap() {
  map.isWhole = true;
  redrawMap();
}

// The panel under the map, for the image under the pointer or the cursor.
function look(image = map.lookedAt) {
  if (image < 0) return;
  const group = state.groupOf[image];
  const name = state.guesses[image] ? element("span", { className: "guess" }, guessText(image)) : element("b", {}, state.labels[image]);
  const about = element("p", {}, name, element("span", {}, group.isJunk ? "Junk" : `Group ${group.number}`), element("small", {}, data.paths[image]));
  byId("look").replaceChildren(image === map.lookedAt ? byId("look").firstElementChild : pictureOf(image), about);
  map.lookedAt = image;
  redrawMap();
}

map.canvas.onpointerdown = (event) => {
  if (event.button !== 0) return;
  const start = pointOnMap(event);
  map.drag = { start, last: start, isBox: event.shiftKey || byId("boxing").ariaPressed === "true", hasMoved: false };
  map.canvas.setPointerCapture(event.pointerId);
};
map.canvas.onpointermove = (event) => {
  const { drag } = map;
  if (!drag) return look(imageUnder(event));
  const now = pointOnMap(event);
  drag.hasMoved ||= Math.hypot(now.x - drag.start.x, now.y - drag.start.y) > 4;
  if (!drag.hasMoved) return;
  drag.isBox ? redrawMap() : panMap(now.x - drag.last.x, now.y - drag.last.y);
  drag.last = now;
};
map.canvas.onpointerup = (event) => {
  const { drag } = map;
  const image = imageUnder(event);
  map.drag = null;
  if (drag?.hasMoved && drag.isBox) select(imagesBetween(drag.start, drag.last));
  if (!drag || drag.hasMoved || image === undefined) return;
  select([image], !selection.has(image));
  const isBesideBoard = getComputedStyle(map.canvas.closest("aside")).position === "sticky";
  isBesideBoard && selection.has(image) ? goToImage(image) : look(image);
};
map.canvas.onpointercancel = () => (map.drag = null);
map.canvas.onwheel = (event) => {
  event.preventDefault();
  zoomMap(Math.exp(-event.deltaY / (event.deltaMode ? 12 : 400)), pointOnMap(event));
};
byId("zoom-in").onclick = () => zoomMap(1.6);
byId("zoom-out").onclick = () => zoomMap(1 / 1.6);
byId("zoom-all").onclick = showWholeMap;
byId("boxing").onclick = ({ target }) => (target.ariaPressed = target.ariaPressed !== "true");
