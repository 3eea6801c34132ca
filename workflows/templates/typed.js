// What the browser keeps of what was typed. It goes by each image's fingerprint, so it outlasts another
// grouping and other file names. Each image and group has its own entry, so two tabs cannot undo each other.
"use strict";
const data = JSON.parse(document.getElementById("data").textContent);

// FNV-1a.
function shortHash(text) {
  return new TextEncoder().encode(text).reduce((hash, byte) => Math.imul(hash ^ byte, 0x01000193) >>> 0, 0x811c9dc5);
}

const typed = {
  prefix: `parsimony ${data.id} `,
  // By fingerprint: the name, whether it was skipped or drawn at random, the label that it was given then, when it was named, and whether it was saved.
  images: new Map(),
  // By key: the name, the members' fingerprints, and when it was named.
  groups: new Map(),
  failed: false,

  groupKey: (members) => `group ${members.length} ${shortHash([...members].sort().join())}`,

  withStorage(use) {
    try {
      use(localStorage);
    } catch {
      this.failed = true;
    }
  },

  keep(key, entry) {
    (key.startsWith("group") ? this.groups : this.images).set(key, entry);
    this.withStorage((storage) => storage.setItem(this.prefix + key, JSON.stringify(entry)));
  },

  nameGroup(members, name, time = Date.now()) {
    this.keep(this.groupKey(members), { name, members: name ? members : [], time });
  },

  load() {
    this.withStorage((storage) => {
      for (const whole of Object.keys(storage).filter((key) => key.startsWith(this.prefix))) {
        const key = whole.slice(this.prefix.length);
        (key.startsWith("group") ? this.groups : this.images).set(key, JSON.parse(storage.getItem(whole)));
      }
      if (data.earlier) this.adoptEarlier(storage);
    });
  },

  // A page that knew only paths kept its entries under its own key and a list of two or three texts.
  adoptEarlier(storage) {
    const fingerprints = new Map(data.earlier.images.map(([path, fingerprint]) => [path, fingerprint]));
    for (const whole of Object.keys(storage).sort((a, b) => b.length - a.length)) {
      const end = whole.indexOf('"]["') + 2;
      if (end < 2 || shortHash(whole.slice(0, end)) !== data.earlier.key) continue;
      const what = JSON.parse(whole.slice(end));
      const entry = JSON.parse(storage.getItem(whole));
      if (what.length === 2) {
        const fingerprint = fingerprints.get(what[0]);
        if (fingerprint && !this.images.has(fingerprint)) this.keep(fingerprint, { ...entry, given: what[1] });
      } else if (what[0] === data.earlier.grouping) {
        const members = data.earlier.images.filter((image) => image[2] === Number(what[1])).map((image) => image[1]);
        if (!this.groups.has(this.groupKey(members))) this.nameGroup(members, entry.name, 0);
      }
    }
  },

  // An image has the name of the last group that it was named in.
  groupNames() {
    const inOrder = [...this.groups.values()].sort((a, b) => a.time - b.time);
    return new Map(inOrder.flatMap(({ name, members }) => members.map((fingerprint) => [fingerprint, name.trim()])));
  },
};
