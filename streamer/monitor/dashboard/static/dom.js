// The page's building blocks. Strings only ever become text nodes, never markup.

import { duration } from "./format.js";

export const byId = (id) => document.getElementById(id);

/** `el("p.muted", "text", node)`. Children that are null or false are left out. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

/** Replace what a node holds. What is unchanged stays, and so do a selection and the focus. */
export function fill(target, ...children) {
  patch(typeof target === "string" ? byId(target) : target, el("div", ...children));
}

function patch(node, model) {
  const [present, wanted] = [[...node.childNodes], [...model.childNodes]];
  present.slice(wanted.length).forEach((child) => child.remove());
  wanted.forEach((child, index) => {
    const old = present[index];
    if (!old) node.append(child);
    else if (old.isEqualNode(child)) return;
    else if (child.tagName && tagOf(old) === tagOf(child)) patch(old, child);
    else old.replaceWith(child);
  });
}

const tagOf = ({ nodeName, attributes = [] }) =>
  JSON.stringify([nodeName, ...[...attributes].map(({ name, value }) => [name, value])]);

/** One of Streamer's own sentences, in which backticks mark code. */
export function prose(text) {
  return text.split("`").map((part, index) => (index % 2 ? el("code", part) : part));
}

/** An id or a category, exactly as it came. `bdi` keeps its direction from spreading. */
export const name = (text) => el("bdi.name", text);

/** An item: its title beside its id, if it is a product. */
export const item = ({ title, item_id: id }) =>
  title == null ? name(id) : [name(title), id != null && [" ", el("code.id", name(id))]];

export const note = (text) => el("p.muted", prose(text));

export const empty = (text) => el("div.empty", el("p", prose(text)));

export function inState(state, node) {
  node.dataset.state = state;
  return node;
}

export const badge = (state, text) => inState(state, el("span.badge", text));

/** How old a figure is. `clock` adds the time since it was read, and knows of an outage. */
export function age(clock, seconds, stale = false, verb = "") {
  if (seconds == null) return null;
  const total = seconds + clock.elapsed;
  if (stale || clock.outdated) return badge("warning", `stale · ${duration(total)} ago`);
  return el("span.age", verb, total < 4 ? "just now" : `${duration(total)} ago`);
}

/** The same age, in the corner of each of these cards. */
export function showAges(cards, ...when) {
  for (const card of cards) fill(`${card}-age`, age(...when));
}

function coloured(colour, node) {
  if (colour) node.style.setProperty("--colour", `var(--${colour})`);
  return node;
}

/** A short piece of a line, in its colour and dash. */
export function swatch({ colour, dash = [] }) {
  const node = coloured(colour, el("i.swatch"));
  let end = 0;
  const stops = dash.map((length, index) => {
    end += length;
    return `${index % 2 ? "transparent" : "var(--colour)"} 0 ${end}px`;
  });
  if (stops.length) node.style.background = `repeating-linear-gradient(90deg, ${stops})`;
  return node;
}

/** A bar filled from `from` to `to`, both between 0 and 1. */
export function bar(to, colour, from = 0) {
  const filled = el("i");
  filled.style.left = `${100 * from}%`;
  filled.style.width = to > 0 ? `max(3px, ${100 * (Math.min(to, 1) - from)}%)` : "0";
  return coloured(colour, el("span.bar", filled));
}

export const figure = (value, unit, ...more) =>
  el("p.figure", el("span", value), unit && el("small", unit), ...more);
