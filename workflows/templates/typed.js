// What the browser keeps of the user's work. It goes by each image's fingerprint, so it outlasts another
// grouping and other file names. Each entry has a key of its own, so two tabs cannot undo each other.
"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const images = [...data.paths.keys()];

// Storage has room for about five million characters, so it has a fingerprint's 64 bits in four.
function packed(fingerprint) {
  const part = (at) => parseInt(fingerprint.slice(at, at + 4), 16);
  return String.fromCharCode(part(1), part(5), part(9), part(13));
}

// Each fingerprint has a number, its slot. Exact copies share one, and images that are not here come last.
const slots = {
  numbers: new Map(),
  fingerprints: [],
  of(fingerprint) {
    if (!this.numbers.has(fingerprint)) this.numbers.set(fingerprint, this.fingerprints.push(fingerprint) - 1);
    return this.numbers.get(fingerprint);
  },
};
const slotOfImage = data.fingerprints.map((fingerprint) => slots.of(packed(fingerprint)));
const slotsHere = slots.fingerprints.length;

// At most one entry for each slot. Many slots may share an entry, which is stored once with a list of them.
class Layer {
  entries = new Array(slotsHere).fill(null);
  keys = new WeakMap();
  unwritten = new Set();

  constructor(kind) {
    this.kind = kind;
  }

  of(image) {
    return this.entries[slotOfImage[image]];
  }

  // Returns the entry that was there.
  swap(slot, entry) {
    const before = this.entries[slot] ?? null;
    this.entries[slot] = entry;
    this.unwritten.add(before).add(entry);
    return before;
  }

  // Earlier releases kept an image under its fingerprint, and a group with a list of whole fingerprints.
  read(key, { members = [key.slice(typed.prefix.length)], ...entry }) {
    this.keys.set(entry, key);
    for (const fingerprint of Array.isArray(members) ? members.map(packed) : (members.match(/.{4}/gs) ?? [])) {
      const slot = slots.of(fingerprint);
      if (this.entries[slot]) this.unwritten.add(this.entries[slot]);
      this.entries[slot] = entry;
    }
  }

  // Nothing is removed until all the rest is written. An earlier release's key stays, to show that it was adopted.
  write(storage) {
    this.unwritten.delete(null);
    const lists = new Map([...this.unwritten].map((entry) => [entry, []]));
    this.entries.forEach((entry, slot) => lists.get(entry)?.push(slots.fingerprints[slot]));
    const start = `${typed.prefix}${this.kind} `;
    for (const [entry, members] of [...lists].sort(([, a], [, b]) => b.length - a.length)) {
      if (!this.keys.has(entry)) this.keys.set(entry, start + Math.random().toString(36).slice(2));
      const key = this.keys.get(entry);
      if (members.length || !key.startsWith(start)) storage.setItem(key, JSON.stringify({ ...entry, members: members.join("") }));
      else storage.removeItem(key);
      this.unwritten.delete(entry);
    }
  }
}

// FNV-1a.
function shortHash(text) {
  return new TextEncoder().encode(text).reduce((hash, byte) => Math.imul(hash ^ byte, 0x01000193) >>> 0, 0x811c9dc5);
}

const typed = {
  prefix: `parsimony ${data.id} `,
  // An image's own name, the label that a table gave it then, and the time. It may have been `skipped` (with its
  // name `before`), drawn at `random`, `moved`, named in `bulk` and not on a card, or `saved`.
  labels: new Layer("labels"),
  // A group's name, number, place in the list and time, and whether the user has `arranged` its members.
  groups: new Layer("groups"),
  failed: false,

  withStorage(use) {
    try {
      use(localStorage);
      this.failed = false;
    } catch {
      this.failed = true;
    }
  },

  write() {
    this.withStorage((storage) => [this.labels, this.groups].forEach((layer) => layer.write(storage)));
  },

  // Of two entries for one image, the later counts.
  load() {
    this.withStorage((storage) => {
      if (data.earlier) this.adoptEarlier(storage);
      const keys = Object.keys(storage).filter((key) => key.startsWith(this.prefix));
      const stored = keys.map((key) => [key, { time: 0, ...JSON.parse(storage.getItem(key)) }]);
      [this.labels, this.groups] = [new Layer("labels"), new Layer("groups")];
      for (const [key, entry] of stored.sort(([, a], [, b]) => a.time - b.time)) {
        (key.startsWith(this.prefix + "group") ? this.groups : this.labels).read(key, entry);
      }
    });
  },

  // A page that knew only paths kept its entries under its own key and a list of two or three texts.
  adoptEarlier(storage) {
    const fingerprints = new Map(data.earlier.images.map(([path, fingerprint]) => [path, fingerprint]));
    const adopt = (key, entry) => storage.getItem(this.prefix + key) ?? storage.setItem(this.prefix + key, JSON.stringify(entry));
    for (const whole of Object.keys(storage).sort((a, b) => b.length - a.length)) {
      const end = whole.indexOf('"]["') + 2;
      if (end < 2 || shortHash(whole.slice(0, end)) !== data.earlier.key) continue;
      const what = JSON.parse(whole.slice(end));
      const entry = JSON.parse(storage.getItem(whole));
      if (what.length === 2) {
        if (fingerprints.has(what[0])) adopt(fingerprints.get(what[0]), { ...entry, given: what[1] });
      } else if (what[0] === data.earlier.grouping && entry.name) {
        const members = data.earlier.images.filter((image) => image[2] === Number(what[1])).map((image) => image[1]);
        adopt(`group ${members.length} ${shortHash(members.sort().join())}`, { name: entry.name, members });
      }
    }
  },
};
