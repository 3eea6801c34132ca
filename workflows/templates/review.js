// Shows the state in every part of the page, and starts it.
const meansMissing = new RegExp(data.missing);
let silence = null;

function say(text) {
  byId("said").textContent = text;
  clearTimeout(silence);
  silence = setTimeout(() => (byId("said").textContent = ""), 7000);
}

function showNames(used) {
  const names = [...new Set([...used, ...data.classes])].sort();
  const { options } = byId("names");
  if (names.length === options.length && names.every((name, i) => name === options[i].value)) return;
  byId("names").replaceChildren(...names.map((name) => new Option("", name)));
}

function showStatus() {
  const labels = state.labels.filter(Boolean);
  const names = new Set(labels);
  const junk = state.groups.find((group) => group.isJunk)?.members.length;
  const guesses = state.guesses.filter(Boolean).length;
  const isAway = (slot) => slot >= slotsHere && (typed.labels.entries[slot]?.name || typed.groups.entries[slot]?.name);
  const away = [...slots.fingerprints.keys()].filter(isAway).length;
  byId("status").textContent = [
    cards.length && `${cards.filter(isAnswered).length} of ${cards.length} done.`,
    `Labelled images: ${labels.length} of ${images.length}. Classes: ${names.size}.`,
    junk && `Junk: ${junk}.`,
    guesses && `Guesses: ${guesses}.`,
    away && `Labels kept for images that are not here: ${away}.`,
    pictures.arePacksMissing && `Pictures are missing: the folder ${data.packs.folder} belongs beside this page.`,
    typed.failed && "This browser cannot keep it all: save before you leave.",
  ].filter(Boolean).join(" ");
  showNames(names);
  const unusable = [...names].find((name) => meansMissing.test(name) && !data.classes.includes(name));
  update(byId("unusable"), { hidden: !unusable, textContent: `In a table “${unusable}” means that there is no label. Give that class another name, or mark its images as junk.` });

  const unnamed = state.groups.filter((group) => group.arranged && needsName(group)).map((group) => group.number);
  const which = unnamed.length > 1 ? `groups ${unnamed.slice(0, 5).join(", ")}${unnamed.length > 5 ? " and more" : ""}` : `group ${unnamed}`;
  byId("unnamed").hidden = !unnamed.length;
  byId("unnamed").firstElementChild.textContent = `Name ${which}, since labels.csv holds only names.`;
  update(byId("undo"), { disabled: !steps.done.length });
  update(byId("redo"), { disabled: !steps.undone.length });
}

function refresh() {
  state.update();
  showForm();
  showBoard();
  map.captions = mapCaptions();
  showSelection();
  showStatus();
  look();
}

function turnStep(verb, from, to) {
  finishTyping();
  const what = steps.turn(steps[from], steps[to]);
  refresh();
  say(what ? `${verb}: ${what}` : "There is no such step.");
}

function undo() {
  turnStep("Undone", "done", "undone");
}

function redo() {
  turnStep("Redone", "undone", "done");
}

// Another tab's change comes as several events. Work that could not be stored is not given up for it.
let reloading = null;
addEventListener("storage", ({ key }) => {
  if (typed.failed || (key && !key.startsWith(typed.prefix))) return;
  clearTimeout(reloading);
  reloading = setTimeout(() => {
    typed.load();
    Object.assign(steps, { done: [], undone: [] });
    typingIn = null;
    refresh();
  });
});
addEventListener("beforeunload", (event) => typed.failed && steps.unsaved && event.preventDefault());
byId("save").onclick = save;
byId("undo").onclick = undo;
byId("redo").onclick = redo;
byId("unnamed").lastElementChild.onclick = nameByNumbers;

function fitToWindow() {
  document.documentElement.style.setProperty("--bar", `${document.querySelector(".bar").offsetHeight}px`);
  measureBoard();
  paintBoard();
  redrawMap();
}

typed.load();
document.body.classList.toggle("has-guesses", data.guesses.length > 0);
makeForm();
makeStrips();
measureBoard();
refresh();
fitToWindow();
addEventListener("resize", fitToWindow);
new ResizeObserver(() => requestAnimationFrame(fitToWindow)).observe(document.querySelector(".bar"));
const firstOpen = cards.find((card) => !isAnswered(card));
if (firstOpen && byId("disputes").hidden) focusOn(firstOpen);
