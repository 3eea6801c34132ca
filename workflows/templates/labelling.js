// The fields in which names are typed: a card for each question, rows for earlier labels and disputes, and the groups'.
const cards = [];
let typingIn = null;

const imageOf = (field) => Number(field.dataset.image ?? field.dataset.earlier);
const isNameField = (target) => target.matches("[data-image], [data-earlier], [data-group]");
const isAnswered = (card) => Boolean(state.labels[imageOf(card)]) || isJunk(imageOf(card));

function nameField(kind, image) {
  const field = element("input", { autocomplete: "off" });
  field.dataset[kind] = image;
  return field;
}

function addCard(list, image, captionOf) {
  const field = Object.assign(nameField("image", image), { captionOf });
  const guess = element("button", { className: "guess", tabIndex: -1, title: "Accept this guess (→)", onclick: () => acceptIn(field) });
  byId(list).append(element("label", { className: "card" }, pictureOf(image), field, guess, element("small", {})));
  cards.push(field);
}

// A section has a row for each of the first few hundred of those images.
function fill(id, which, controlsOf) {
  const row = (image) => element("div", { className: "row" }, pictureOf(image), ...controlsOf(image), data.paths[image]);
  byId(id).hidden = which.length === 0;
  byId(id).lastElementChild.replaceChildren(...which.slice(0, 500).map(row));
}

function makeForm() {
  const groupText = (image) => (isJunk(image) ? "junk" : `group ${state.groupOf[image].number}`);
  for (const image of data.questions) addCard("questions", image, data.random.includes(image) ? () => "drawn at random" : groupText);
  for (const [image, rival] of data.doubts) addCard("doubts", image, () => `${data.paths[image]}: its neighbours are ${data.classes[rival]}`);
  const onCards = new Set(cards.map(imageOf));
  const wasTyped = (image) => typed.labels.of(image)?.name && !typed.labels.of(image).bulk;
  fill("earlier", images.filter((image) => wasTyped(image) && !onCards.has(image) && !ownLabels(image)[1]), (image) => [nameField("earlier", image)]);
}

function nameImage(image, name, skipped = false) {
  const entry = typed.labels.of(image);
  const isSame = entry ? entry.name === name && entry.given === given(image) : !name && !given(image);
  if (isSame && skipped === isJunk(image)) return;
  setLabels([image], { name, skipped, random: data.random.includes(image) || entry?.random, bulk: false });
}

function choicesFor(image) {
  const choose = (name) => () => edit(`Chose “${name}”.`, () => nameImage(image, name));
  return ownLabels(image).map((name) => element("button", { onclick: choose(name) }, name));
}

function update(target, properties) {
  for (const name in properties) if (target[name] !== properties[name]) target[name] = properties[name];
}

function showForm() {
  for (const field of document.querySelectorAll("[data-image], [data-earlier]")) {
    const image = imageOf(field);
    update(field, { value: ownLabels(image)[0], placeholder: isJunk(image) ? "skipped" : state.groupOf[image].name || "name" });
  }
  for (const card of cards) {
    const image = imageOf(card);
    const [, , guess, caption] = card.parentElement.children;
    update(guess, { hidden: !state.guesses[image], textContent: state.guesses[image] && guessText(image) });
    update(caption, { textContent: card.captionOf(image) });
    card.parentElement.classList.toggle("junk", isJunk(image));
  }
  fill("disputes", images.filter((image) => ownLabels(image)[1]), choicesFor);
}

// At each key, so that closing the page loses nothing.
function remember(field, skipped = false) {
  const name = field.value;
  if (field.dataset.group) {
    const group = sectionOf(field).group;
    const isSame = name === (typed.groups.of(group.all[0])?.name ?? "");
    if (!isSame) steps.make(`Named group ${group.number} “${name}”.`, () => setGroup(group, { name }), field);
  } else {
    const what = skipped ? "Skipped an image." : `Labelled an image “${name}”.`;
    steps.make(what, () => nameImage(imageOf(field), name, skipped), field);
  }
}

function settle(field, skipped = false) {
  const entry = field.dataset.group ? typed.groups.of(sectionOf(field).group.all[0]) : typed.labels.of(imageOf(field));
  field.value = speller(entry)(field.value);
  remember(field, skipped);
  typingIn = null;
}

function finishTyping() {
  if (!typingIn) return;
  settle(typingIn);
  steps.seal();
  refresh();
}

function focusOn(field) {
  field.focus({ preventScroll: true });
  field.select?.();
  if (field.dataset.group) reveal(sectionOf(field), 0);
  field.closest("label")?.scrollIntoView({ block: "nearest" });
}

function fieldsLike(field) {
  return field.dataset.image ? cards : [...document.querySelectorAll(field.dataset.group ? "[data-group]" : "[data-earlier]")];
}

function enter(field, { shiftKey, ctrlKey, metaKey } = {}) {
  const row = fieldsLike(field);
  let next = row.indexOf(field) + (shiftKey ? -1 : 1);
  // Enter beside a guess may mean yes or no, so it only moves on.
  const skips = row === cards && !field.value.trim() && ((!shiftKey && !state.guesses[imageOf(field)]) || isJunk(imageOf(field)));
  settle(field, skips);
  if (row === cards && (ctrlKey || metaKey) && field.value) {
    state.update();
    const group = state.groupOf[imageOf(field)];
    steps.make(`Named group ${group.number} “${field.value}”.`, () => setGroup(group, { name: field.value }), field);
    while (next < cards.length && state.groupOf[imageOf(cards[next])] === group) ++next;
  }
  steps.seal();
  refresh();
  focusOn(row[Math.max(next, 0)] ?? byId("save"));
}

const hasGuess = (field) => !field.value && (field.dataset.group ? sectionOf(field).group.guess : state.guesses[imageOf(field)]);

function acceptIn(field) {
  finishTyping();
  if (field.dataset.group) acceptGroup(sectionOf(field).group);
  else field.value = state.guesses[imageOf(field)];
  enter(field);
}

document.addEventListener("input", ({ target }) => isNameField(target) && remember((typingIn = target)));

// Only the field in use has the list of names, since each field that has it slows every change to it.
document.addEventListener("focusin", ({ target }) => isNameField(target) && target.setAttribute("list", "names"));
document.addEventListener("focusout", ({ target }) => {
  if (!isNameField(target) || !document.hasFocus()) return;
  target.removeAttribute("list");
  if (target === typingIn) finishTyping();
});
