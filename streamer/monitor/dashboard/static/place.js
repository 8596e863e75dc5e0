// The address holds the place and the span, as in #clicks?span=week. A place is a section, or
// anything in one that has an id.

import { byId } from "./dom.js";

const all = (selector) => [...document.querySelectorAll(selector)];
const address = (id, span) => (span === "all" ? `#${id}` : `#${id}?span=${span}`);

export function place() {
  const [id, query] = location.hash.slice(1).split("?");
  const target = byId(id)?.closest("section") ? byId(id) : byId("overview");
  const asked = new URLSearchParams(query).get("span");
  const span = all("#span input").some((input) => input.value === asked) ? asked : "all";
  return { target, section: target.closest("section").id, span };
}

/** Open the address's place now, and each time that it changes. */
export function followAddress(onChange) {
  function arrive() {
    open(place());
    onChange();
    reveal();
  }
  addEventListener("hashchange", arrive);
  byId("span").addEventListener("change", (event) => {
    history.replaceState(null, "", address(place().target.id, event.target.value));
    open(place());
    onChange();
  });
  arrive();

  // Figures arrive after the place is opened, and move it. Follow it until the reader takes over.
  const growth = new ResizeObserver(() => location.hash && reveal());
  growth.observe(byId("figures"));
  for (const type of ["wheel", "pointerdown", "keydown"])
    addEventListener(type, () => growth.disconnect(), { once: true });
  setTimeout(() => growth.disconnect(), 3000);
}

function open({ section, span }) {
  for (const one of all("section")) one.hidden = one.id !== section;
  for (const input of all("#span input")) input.checked = input.value === span;
  for (const link of all("a[href^='#']"))
    link.setAttribute("href", address(link.hash.slice(1).split("?")[0], span));
  for (const link of all("nav a"))
    link.ariaCurrent = link.hash === address(section, span) ? "page" : null;
  const holder = byId(section).querySelector(".spanned");
  if (holder && !holder.contains(byId("span"))) holder.append(byId("span"));
}

function reveal() {
  const card = place().target.closest("article");
  if (card) card.scrollIntoView();
  else scrollTo(0, 0);
}
