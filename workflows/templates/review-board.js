// The list of groups. Every group has its heading and its full height, but only the tiles near the window exist.
const MORE = -1; // the tile that stands for the middle of a long group
const board = { sections: new Map(), near: new Set(), width: 0, columns: 1, pitch: 0 };
const cursor = { section: null, index: 0 };
const looseTiles = []; // of outliers and duplicates

const sectionOf = (inside) => inside.closest(".group");
const cursorImage = () => cursor.section?.shown[cursor.index];
const isLong = (group) => group.members.length > 8 * board.columns;

const nearWindow = new IntersectionObserver(
  (changes) => {
    for (const { target, isIntersecting } of changes) {
      isIntersecting ? board.near.add(target) : board.near.delete(target);
      paintTiles(target);
    }
  },
  { rootMargin: "400px" },
);

function makeSection(number) {
  const section = byId("group").content.firstElementChild.cloneNode(true);
  const [box, title, field, count, actions] = section.firstElementChild.children;
  const buttons = Object.fromEntries([...actions.children].map((button) => [button.dataset.does, button]));
  title.textContent = number === "junk" ? "Junk" : `Group ${number}`;
  field.ariaLabel = section.lastElementChild.ariaLabel = title.textContent;
  number === "junk" ? field.remove() : (field.dataset.group = number);
  nearWindow.observe(section);
  board.sections.set(number, section);
  return Object.assign(section, { box, field, count, buttons, grid: section.lastElementChild, tiles: new Map(), isExpanded: false });
}

// A long group shows its surest members and its most doubtful, until it is expanded.
function layOut(section) {
  const { members } = section.group;
  const ends = 2 * board.columns;
  section.shown = isLong(section.group) && !section.isExpanded ? [...members.slice(0, ends - 1), MORE, ...members.slice(-ends)] : members;
  section.grid.style.setProperty("--rows", Math.ceil(section.shown.length / board.columns));
  update(section.buttons.expand, { hidden: !isLong(section.group), textContent: section.isExpanded ? "Show fewer" : "Show all" });
}

function showHeading({ group, field, count, buttons }) {
  const guesses = group.guessed.filter((image) => state.guesses[image] === group.guess).length;
  const others = group.guessed.length - guesses;
  update(field, { value: group.name, placeholder: group.usual ? `mostly ${group.usual}` : "name them all" });
  update(count, { textContent: counted(group.members.length, "image") });
  update(buttons.accept, { hidden: !guesses, textContent: `Accept ${withCommas(guesses)} “${group.guess}”${others ? ` and ${counted(others, "other")}` : ""}` });
  update(buttons.overrule, { hidden: !group.differing.length, textContent: `Relabel ${counted(group.differing.length, "other")}` });
  update(buttons.split, { hidden: Boolean(group.isJunk) || group.members.length < 2 });
}

// Sections stay in the document while their groups last, so that the focus stays too.
function showBoard() {
  const list = byId("board");
  const numbers = new Set(state.groups.map((group) => group.number));
  const hadFocus = list.contains(document.activeElement);
  for (const [number, section] of board.sections) {
    if (numbers.has(number)) continue;
    if (cursor.section === section) Object.assign(cursor, { section: section.nextElementSibling ?? section.previousElementSibling, index: 0 });
    nearWindow.unobserve(section);
    board.sections.delete(number);
    board.near.delete(section);
    section.remove();
  }
  let next = list.firstElementChild;
  for (const group of state.groups) {
    const section = Object.assign(board.sections.get(group.number) ?? makeSection(group.number), { group });
    section === next ? (next = next.nextElementSibling) : list.insertBefore(section, next);
    showHeading(section);
    layOut(section);
  }
  placeCursor(cursor.section ?? list.firstElementChild, cursor.index);
  if (hadFocus && !list.contains(document.activeElement)) cursor.section.grid.focus({ preventScroll: true });
}

function measureBoard() {
  const width = byId("board").clientWidth;
  if (width === board.width) return;
  board.width = width;
  board.columns = Math.max(Math.round(width / (width < 500 ? 88 : 112)), 2);
  board.pitch = Math.floor(width / board.columns);
  byId("board").style.setProperty("--pitch", `${board.pitch}px`);
  board.sections.forEach(layOut);
  if (cursor.section) placeCursor(cursor.section, cursor.index);
}

function makeTile(image, tag = "div") {
  if (image === MORE) return element("div", { className: "tile more", image }, element("span", { className: "picture" }));
  return element(tag, { className: "tile", role: "option", image }, pictureOf(image), element("span", {}));
}

// A tile shows a label only where it is not the group's name.
function showTile(tile, groupName = "") {
  const { image } = tile;
  const label = state.labels[image] === groupName ? "" : state.labels[image];
  update(tile.lastElementChild, state.guesses[image] ? { className: "tag guess", textContent: `${state.guesses[image]}?` } : { className: "tag", textContent: label });
  tile.classList.toggle("junk", isJunk(image));
  tile.ariaSelected = selection.has(image);
}

function paintTiles(section) {
  const { shown, tiles, grid, group } = section;
  const indexAt = (y) => Math.min(Math.max(Math.floor(y / board.pitch), 0) * board.columns, shown.length);
  const isNear = board.near.has(section);
  const top = isNear ? grid.getBoundingClientRect().top : 0;
  const [first, end] = isNear ? [indexAt(-top - 400), indexAt(innerHeight - top + 400)] : [0, 0];
  const wanted = new Set(shown.slice(first, end));
  for (const [image, tile] of tiles) if (!wanted.has(image) && tiles.delete(image)) tile.remove();
  for (let index = first; index < end; ++index) {
    const image = shown[index];
    if (!tiles.has(image)) tiles.set(image, grid.appendChild(makeTile(image)));
    const tile = Object.assign(tiles.get(image), { index });
    tile.style.cssText = `--row: ${Math.floor(index / board.columns)}; --column: ${index % board.columns}`;
    tile.classList.toggle("cursor", section === cursor.section && index === cursor.index);
    if (image === MORE) tile.firstElementChild.textContent = `${withCommas(group.members.length - shown.length + 1)} more`;
    else showTile(tile, group.name);
  }
  if (isNear) section.box.checked = group.members.every((image) => selection.has(image));
}

function paintBoard() {
  board.near.forEach(paintTiles);
  for (const tile of looseTiles) showTile(tile);
}

function placeCursor(section, index) {
  Object.assign(cursor, { section, index: Math.min(Math.max(index, 0), section.shown.length - 1) });
  if (cursorImage() === MORE) ++cursor.index;
}

// Scrolls as little as will show that tile, or a group's first rows.
function reveal(section, index) {
  const top = section.grid.getBoundingClientRect().top + Math.floor(index / board.columns) * board.pitch;
  const height = index === 0 ? Math.min(section.grid.offsetHeight, 4 * board.pitch) : board.pitch;
  const covered = document.querySelector(".bar").offsetHeight + section.firstElementChild.offsetHeight;
  scrollBy(0, Math.min(top - covered, Math.max(top + height + 100 - innerHeight, 0)));
}

function goTo(section, index) {
  placeCursor(section, index);
  section.grid.focus({ preventScroll: true });
  reveal(section, cursor.index);
  paintBoard();
  look(cursorImage());
}

function goToImage(image) {
  const section = board.sections.get(state.groupOf[image].number);
  if (!section.shown.includes(image)) toggleExpanded(section);
  goTo(section, section.shown.indexOf(image));
}

// Past a group's last row comes the next group.
function moveCursor(across, down) {
  const { section, index } = cursor;
  const [row, column] = [Math.floor(index / board.columns), index % board.columns];
  const lastRowOf = ({ shown }) => Math.floor((shown.length - 1) / board.columns);
  let to = index + across + down * board.columns;
  if (section.shown[to] === MORE) to += across + down * board.columns;
  if (to >= 0 && (to < section.shown.length || (down > 0 && row < lastRowOf(section)))) return goTo(section, to);
  const other = to < 0 ? section.previousElementSibling : section.nextElementSibling;
  if (!other) return;
  if (to >= 0) goTo(other, down ? column : 0);
  else goTo(other, down ? lastRowOf(other) * board.columns + column : Infinity);
}

function toggleExpanded(section) {
  const image = cursorImage();
  section.isExpanded = !section.isExpanded;
  layOut(section);
  if (section === cursor.section) placeCursor(section, section.shown.indexOf(image));
  if (!section.isExpanded) reveal(section, 0);
  paintBoard();
}

function makeStrips() {
  const strip = (which) => {
    const tiles = which.map((image) => makeTile(image, "button"));
    looseTiles.push(...tiles);
    return element("div", { className: "strip", role: "listbox" }, ...tiles);
  };
  byId("outlier-tiles").append(strip(data.outliers));
  for (const set of data.duplicates) {
    const caption = `${counted(set.count, "image")}: ${set.images.map((image) => data.paths[image]).join(", ")}`;
    byId("duplicate-tiles").append(strip(set.images), element("p", { className: "note" }, caption));
  }
}

addEventListener("scroll", () => board.near.forEach(paintTiles), { passive: true });
