// Each line's own colour and dash, and a legend that hides a line or singles it out.

import { el, swatch } from "./dom.js";

const COLOURS = "blue orange green pink cyan brown purple olive red teal gold grey".split(" ");
// prettier-ignore
const DASHES = [
  [], [8, 3], [2, 3], [9, 3, 2, 3], [4, 4], [15, 3], [7, 2, 2, 2, 2, 2], [2, 6], [6, 8],
  [6, 2, 6, 8], [2, 2, 2, 7], [12, 8], [14, 2, 4, 2],
];

/** Gives `styleOf(label)`. Labels take the styles in turn, and keep them while the page is open. */
export function palette() {
  const labels = [];
  return (label) => {
    if (!labels.includes(label)) labels.push(label);
    const turn = labels.indexOf(label);
    return { colour: COLOURS[turn % COLOURS.length], dash: DASHES[turn % DASHES.length] };
  };
}

export class Legend {
  node = el("div.legend");
  #hidden = new Set();
  #labels = [];

  constructor(onChange) {
    this.onChange = onChange;
  }

  /** List the lines, and return those that are shown. At least one always is. */
  show(lines) {
    const labels = lines.map((line) => line.label);
    if (labels.every((label) => this.#hidden.has(label))) this.#hidden.clear();
    if (JSON.stringify(labels) !== JSON.stringify(this.#labels))
      this.node.replaceChildren(...(lines.length > 1 ? lines.map((one) => this.#entry(one)) : []));
    this.#labels = labels;
    this.node.querySelectorAll("input").forEach((box, index) => {
      box.checked = !this.#hidden.has(labels[index]);
    });
    return lines.filter((line) => !this.#hidden.has(line.label));
  }

  #entry(line) {
    const { label } = line;
    const box = Object.assign(el("input"), { type: "checkbox", ariaLabel: `Show ${label}` });
    const button = Object.assign(el("button", swatch(line), label), {
      title: `Show only ${label}, or all again`,
    });
    box.addEventListener("change", () => {
      if (!this.#hidden.delete(label)) this.#hidden.add(label);
      this.onChange();
    });
    button.addEventListener("click", () => {
      const others = this.#labels.filter((other) => other !== label);
      const alone = others.every((other) => this.#hidden.has(other));
      this.#hidden = new Set(alone && !this.#hidden.has(label) ? [] : others);
      this.onChange();
    });
    return el("span", el("label", box), button);
  }
}
