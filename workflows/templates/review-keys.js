// The keyboard. A key's name is such as "ctrl+shift+z", and a handler that returns false leaves the key to the browser.
const arrows = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };
const forArrows = (start, handle) => Object.fromEntries(Object.entries(arrows).map(([key, way]) => [start + key, () => handle(...way)]));

function leaveField(field) {
  finishTyping();
  field.dataset.group ? goTo(field.isConnected ? sectionOf(field) : cursor.section, 0) : goToImage(imageOf(field));
}

const keysAnywhere = { "ctrl+s": save, "ctrl+z": undo, "ctrl+shift+z": redo, "ctrl+y": redo };

const keysInName = {
  enter: enter,
  "shift+enter": enter,
  "ctrl+enter": enter,
  arrowright: (field) => Boolean(hasGuess(field)) && acceptIn(field),
  escape: leaveField,
};

const keysInDestination = {
  enter: moveToDestination,
  escape: () => cursor.section.grid.focus({ preventScroll: true }),
  "ctrl+z": () => false,
};

const keysOnSelection = { m: commands.move, n: commands.splitOff, g: commands.merge, x: commands.junk, delete: commands.junk, a: commands.accept, escape: commands.deselect };

const keysOnTiles = {
  ...keysOnSelection,
  ...forArrows("", moveCursor),
  ...forArrows("shift+", (across, down) => {
    const from = { ...cursor };
    moveCursor(across, down);
    const between = from.section === cursor.section ? from.section.shown.slice(Math.min(from.index, cursor.index), Math.max(from.index, cursor.index)) : [];
    select([from.section.shown[from.index], ...between.filter((image) => image !== MORE), cursorImage()]);
  }),
  home: () => goTo(cursor.section, 0),
  end: () => goTo(cursor.section, Infinity),
  " ": () => select([cursorImage()], !selection.has(cursorImage())),
  "ctrl+a": () => select(cursor.section.group.members),
  enter: () => cursor.section.group.isJunk || focusOn(cursor.section.field),
  "shift+a": () => headingCommands.accept(cursor.section),
  s: () => headingCommands.split(cursor.section),
  e: () => headingCommands.expand(cursor.section),
};

const keysOnMap = {
  ...keysOnSelection,
  ...forArrows("", (across, down) => panMap(-60 * across, -60 * down)),
  "+": () => zoomMap(1.6),
  "shift++": () => zoomMap(1.6),
  "=": () => zoomMap(1.6),
  "-": () => zoomMap(1 / 1.6),
  0: showWholeMap,
};

function keysFor(target) {
  if (isNameField(target)) return keysInName;
  if (target.id === "destination") return keysInDestination;
  if (target.matches(".tiles")) return keysOnTiles;
  return target === map.canvas ? keysOnMap : keysOnSelection;
}

document.addEventListener("keydown", (event) => {
  if (event.isComposing || event.altKey || !event.key) return;
  const name = (event.ctrlKey || event.metaKey ? "ctrl+" : "") + (event.shiftKey ? "shift+" : "") + event.key.toLowerCase();
  const handle = keysFor(event.target)[name] ?? keysAnywhere[name];
  if (handle && handle(event.target, event) !== false) event.preventDefault();
});

// The cursor is always in the group that has the focus.
document.addEventListener("focusin", ({ target }) => {
  if (!target.matches(".tiles") || sectionOf(target) === cursor.section) return;
  placeCursor(sectionOf(target), 0);
  paintBoard();
});
