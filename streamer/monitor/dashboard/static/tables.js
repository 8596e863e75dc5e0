// Tables, long lists that fold, and bars for intervals.

import { bar, el, prose } from "./dom.js";
import { whole } from "./format.js";

export const FEW = 8;
const unfolded = new Set();

export function table(headings, rows) {
  // An empty heading stands over a bar, which repeats a number beside it.
  const heads = headings.map((heading) => el(heading ? "th" : "td", heading));
  const line = (cells) => el("tr", ...cells.map((cell) => el("td", cell)));
  return el("table", el("thead", el("tr", heads)), el("tbody", rows.map(line)));
}

/**
 * The rows to show of a long list, and a line that tells of the others and can show them. `key`
 * names the list. Where the server has cut it too, `total` is its length and `view` has the rest.
 */
export function fold(key, rows, { few = FEW, total = rows[0]?.total, view } = {}) {
  const open = unfolded.has(key);
  const [folded, unsent] = [rows.length - few, total - rows.length];
  const button =
    folded > 0 && el("button.link", open ? "Show fewer" : `Show ${whole(folded)} more`);
  if (button) button.dataset.list = key;
  const rest = unsent > 0 && el("span", prose(`The view \`${view}\` has ${whole(unsent)} more.`));
  return [open ? rows : rows.slice(0, few), Boolean(button || rest) && el("p.more", button, rest)];
}

/** A table that folds. `cells(row)` gives a row's cells. */
export function longTable(key, headings, rows, cells, options) {
  const [shown, more] = fold(key, rows, options);
  return [table(headings, shown.map(cells)), more];
}

export function onUnfold(redraw) {
  document.addEventListener("click", ({ target }) => {
    const key = target.dataset.list;
    if (key == null) return;
    if (!unfolded.delete(key)) unfolded.add(key);
    redraw();
  });
}

/** One scale for these [low, high] intervals: a heading that gives its ends, and a bar for each. */
export function intervalScale(intervals, format) {
  const [low, high] = [Math.min(...intervals.flat()), Math.max(...intervals.flat())];
  const at = (value) => (value - low) / (high - low || 1);
  return {
    heading: ["95% interval", el("span.scale", el("span", format(low)), el("span", format(high)))],
    bar([from, to], colour) {
      const text = `${format(from)} to ${format(to)}`;
      return Object.assign(bar(at(to), colour, at(from)), { role: "img", title: text });
    },
  };
}
