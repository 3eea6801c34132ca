// The selected images, the bar of what can be done with them, and the mouse on tiles and headings.
const selection = new Set();
let dragging = null;

function select(which, isSelected = true) {
  for (const image of which) isSelected ? selection.add(image) : selection.delete(image);
  showSelection();
}

function showSelection() {
  const chosen = [...selection];
  const groups = groupsOf(chosen).length;
  const guesses = chosen.filter((image) => state.guesses[image]).length;
  byId("selection").hidden = !chosen.length;
  byId("selection").firstElementChild.textContent = `${withCommas(chosen.length)} selected`;
  update(byId("merge"), { hidden: groups < 2, textContent: `Merge their ${groups} groups` });
  update(byId("junk"), { textContent: groups ? "Junk" : "Not junk" });
  update(byId("accept"), { hidden: !guesses, textContent: `Accept ${counted(guesses, "guess", "guesses")}` });
  byId("board").classList.toggle("has-selection", chosen.length > 0);
  paintBoard();
  recolourMap();
}

// The selection or, without one, the image that has the focus.
function chosenImages() {
  const focused = document.activeElement === cursor.section.grid ? cursorImage() : document.activeElement.image;
  return selection.size || focused === undefined ? [...selection] : [focused];
}

// A command uses the selection up. If its bar had the focus, the images get it back.
function onChosen(command) {
  const which = chosenImages();
  if (!which.length) return say("Select some images first.");
  if (byId("selection").contains(document.activeElement)) cursor.section.grid.focus({ preventScroll: true });
  selection.clear();
  command(which);
  showSelection();
}

const commands = {
  move() {
    select(chosenImages());
    byId("destination").focus();
  },
  splitOff: () => onChosen((which) => {
    const section = board.sections.get(splitOff(which));
    placeCursor(section, 0);
    focusOn(section.field);
  }),
  merge: () => (groupsOf([...selection]).length < 2 ? merge([]) : onChosen((which) => merge(groupsOf(which)))),
  junk: () => onChosen((which) => (which.every(isJunk) ? takeBack : markJunk)(which)),
  accept: () => onChosen(accept),
  deselect: () => select([...selection], false),
};

function moveToDestination() {
  const field = byId("destination");
  if (!field.value.trim()) return;
  onChosen((which) => {
    if (moveTo(which, field.value)) return void (field.value = "");
    select(which);
    field.focus();
  });
}

const headingCommands = {
  accept: ({ group }) => acceptGroup(group),
  overrule: ({ group }) => overrule(group),
  receive: ({ group }) => onChosen((which) => move(which, group)),
  expand: toggleExpanded,
  split: ({ group }) => group.isJunk || splitInTwo(group),
};

function clickTile(tile, { shiftKey }) {
  const section = sectionOf(tile);
  if (tile.image === MORE) return toggleExpanded(section);
  const from = shiftKey && section === cursor.section ? cursor.index : null;
  if (section) placeCursor(section, tile.index);
  if (from === null) select([tile.image], !selection.has(tile.image));
  else select(section.shown.slice(Math.min(from, tile.index), Math.max(from, tile.index) + 1).filter((image) => image !== MORE));
}

function groupUnder(event) {
  const target = document.elementFromPoint(event.clientX, event.clientY);
  return target === map.canvas ? state.groupOf[imageUnder(event)] : target && sectionOf(target)?.group;
}

function showDragging(event, group) {
  document.querySelector(".target")?.classList.remove("target");
  board.sections.get(group?.number)?.classList.add("target");
  const text = `Move ${counted(selection.size, "image")} to ${group ? titleOf(group) : "…"}`;
  update(byId("dragged"), { hidden: !dragging, textContent: text });
  byId("dragged").style.cssText = `left: ${event.clientX + 14}px; top: ${event.clientY + 14}px`;
}

document.addEventListener("click", (event) => {
  const { target } = event;
  if (target.dataset.does) headingCommands[target.dataset.does](sectionOf(target));
  else if (target.matches(".group [type=checkbox]")) select(sectionOf(target).group.members, target.checked);
  else if (target.closest(".tile")) clickTile(target.closest(".tile"), event);
});
document.addEventListener("pointerdown", ({ target, button, pointerType, clientX, clientY }) => {
  const image = target.closest(".tile")?.image;
  if (image >= 0 && button === 0 && pointerType === "mouse") dragging = { image, clientX, clientY, hasBegun: false };
});
document.addEventListener("pointermove", (event) => {
  if (!dragging) return event.target.closest?.(".tile") && look(event.target.closest(".tile").image);
  if (!dragging.hasBegun && Math.hypot(event.clientX - dragging.clientX, event.clientY - dragging.clientY) < 12) return;
  if (!dragging.hasBegun) select([dragging.image]);
  dragging.hasBegun = true;
  showDragging(event, groupUnder(event));
});
document.addEventListener("pointerup", (event) => {
  const group = dragging?.hasBegun && groupUnder(event);
  const isHome = group === state.groupOf[dragging?.image];
  dragging = null;
  showDragging(event, null);
  if (group && !isHome) onChosen((which) => move(which, group));
});
byId("split-off").onclick = commands.splitOff;
for (const name of ["merge", "junk", "accept", "deselect"]) byId(name).onclick = commands[name];
