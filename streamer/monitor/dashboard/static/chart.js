// Line charts on uPlot, with a tooltip that a finger and the arrow keys also move.

import { css, drawBand, drawDiagonal, drawMarks, font } from "./canvas.js";
import { byId, el, empty, fill, prose, swatch } from "./dom.js";
import { moment, tick } from "./format.js";
import { Legend } from "./legend.js";

const dark = matchMedia("(prefers-color-scheme: dark)");

/**
 * `x` and `y` are {format, label, range}. Without a format, x is a time in seconds. The tooltip
 * gives only the lines' own points, unless they are `continuous`.
 */
export class Chart {
  constructor(id, { title, x = {}, y, diagonal = false, continuous = false }) {
    Object.assign(this, { host: byId(id), x, y, diagonal, continuous });
    this.tip = Object.assign(el("div.tip"), { hidden: true, ariaLive: "polite" });
    this.box = Object.assign(el("div.plot", this.tip), { tabIndex: 0, role: "group" });
    this.box.ariaLabel = `${title}. The arrow keys read its values.`;
    this.legend = new Legend(() => this.#draw());
    this.caption = el("span");
    this.frame = el("div.chart", this.box, this.legend.node, el("p.more", this.caption, zoom()));
    this.box.addEventListener("keydown", (event) => this.#step(event));
    this.box.addEventListener("blur", () => this.plot?.setCursor({ left: -10, top: -10 }));
    for (const type of ["pointerdown", "pointermove"])
      this.box.addEventListener(type, (event) => this.#touch(event));
    new ResizeObserver(() => this.#draw()).observe(this.box);
    dark.addEventListener("change", () => this.plot?.redraw(false, true));
  }

  /**
   * Draw the lines or, if none has a point, say `otherwise`.
   *
   * A line is {label, colour, points: [[x, y], ...]}, and may have `dash`, `bold`, `area` and
   * `notes` (a Map from x to more tooltip text). A band is {label, colour, points: [[x, low, high],
   * ...]}, and shows with the line of its label. A mark is {x, label}. `remarks` maps x to a sentence.
   */
  show(lines, otherwise, { bands = [], marks = [], remarks, caption = "" } = {}) {
    const all = lines.filter((line) => line.points.some(([, y]) => y != null));
    if (!all.length) return fill(this.host, empty(otherwise));
    if (!this.frame.isConnected) this.host.replaceChildren(this.frame);
    fill(this.caption, prose(caption));
    Object.assign(this, { all, allBands: bands, marks, remarks });
    this.#draw();
  }

  #draw() {
    // uPlot cannot lay out a chart in a section that is not open.
    if (!this.box.clientWidth) return;
    this.lines = this.legend.show(this.all);
    this.bands = this.allBands.filter((band) => this.lines.some((one) => one.label === band.label));
    // The bold line goes underneath, where it hides no other.
    const layers = this.lines.toSorted((a, b) => Boolean(b.bold) - Boolean(a.bold));
    const data = uPlot.join(
      layers.map(({ points }) => [points.map((p) => p[0]), points.map((p) => p[1])]),
    );
    const shape = JSON.stringify(
      this.lines.map(({ label, colour, bold }) => [label, colour, bold]),
    );
    if (shape === this.shape) {
      this.plot.setData(data);
      return this.plot.setSize(this.#size());
    }
    this.shape = shape;
    this.plot?.destroy();
    this.plot = new uPlot(this.#options(layers), data, this.box);
  }

  #size() {
    return { width: this.box.clientWidth, height: this.box.clientHeight };
  }

  #options(layers) {
    const range = (_plot, low, high) => {
      const edges = this.bands.flatMap((band) => band.points.flatMap((point) => point.slice(1)));
      return this.y.range(Math.min(low, ...edges), Math.max(high, ...edges));
    };
    return {
      ...this.#size(),
      padding: [8, this.x.format ? 16 : 26, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false }, points: { show: false } },
      scales: {
        x: {
          time: !this.x.format,
          range: this.x.range ? (_plot, low, high) => this.x.range(low, high) : aroundTimes,
        },
        y: { range },
      },
      axes: [
        {
          ...axis(this.x),
          size: 26,
          space: this.x.format ? 56 : (_plot, _axis, _low, _high, width) => 56 + width / 16,
        },
        { ...axis(this.y), size: 48, space: 36 },
      ],
      series: [{}, ...layers.map(series)],
      hooks: {
        setCursor: [(plot) => this.#tell(plot)],
        drawAxes: [
          (plot) => {
            if (this.diagonal) drawDiagonal(plot);
            this.bands.forEach((band) => drawBand(plot, band));
            drawMarks(plot, this.marks);
          },
        ],
      },
    };
  }

  #tell(plot) {
    const { idx, left } = plot.cursor;
    const x = plot.data[0][idx];
    if (x == null) return (this.tip.hidden = true);
    const values = this.lines.map((line) => {
      const y = this.continuous
        ? interpolated(line.points, x)
        : line.points.find((point) => point[0] === x)?.[1];
      const text = el("b", this.y.format(y), line.notes?.get(x));
      return y != null && el("li", swatch(line), line.label, text);
    });
    this.tip.hidden = !values.some(Boolean);
    if (this.tip.hidden) return;
    const heading = this.x.format ? `${this.x.label} ${this.x.format(x)}` : moment(x);
    const remark = this.remarks?.get(x);
    fill(
      this.tip,
      el("p.muted", heading),
      el("ul", values),
      remark && el("p.remark", prose(remark)),
    );
    const [at, width] = [plot.over.offsetLeft + left, this.tip.offsetWidth];
    const fits = at + 12 + width <= this.box.clientWidth;
    this.tip.style.left = `${Math.max(0, fits ? at + 12 : at - 12 - width)}px`;
  }

  #step(event) {
    const [xs, ...ys] = this.plot.data;
    const stops = [...xs.keys()].filter((index) => ys.some((line) => line[index] != null));
    const now = this.plot.cursor.idx ?? xs.length;
    const next = {
      ArrowLeft: stops.findLast((index) => index < now) ?? stops[0],
      ArrowRight: stops.find((index) => index > now) ?? stops.at(-1),
      Home: stops[0],
      End: stops.at(-1),
    }[event.key];
    if (next == null) return;
    event.preventDefault();
    this.plot.setCursor({ left: this.plot.valToPos(xs[next], "x"), top: 1 });
  }

  #touch({ pointerType, clientX }) {
    if (pointerType === "mouse") return;
    const { left, width } = this.plot.over.getBoundingClientRect();
    this.plot.setCursor({ left: Math.max(0, Math.min(clientX - left, width)), top: 1 });
  }
}

function zoom() {
  const button = el("button.link.zoom", "Enlarge");
  button.addEventListener("click", () => {
    const card = button.closest("article");
    fill(button, card.classList.toggle("enlarged") ? "Shrink" : "Enlarge");
    card.scrollIntoView({ block: "nearest" });
  });
  return button;
}

function series({ colour, dash = [], bold, area }) {
  const stroke = () => css(colour);
  // A point is drawn where there are few, and where no line would show it.
  const filter = ({ data }, index) => {
    const own = [...data[index].entries()].filter(([, y]) => y !== undefined);
    const lone = (_, place) => own[place - 1]?.[1] == null && own[place + 1]?.[1] == null;
    return (own.length <= 14 ? own : own.filter(lone)).filter(([, y]) => y != null).map(([x]) => x);
  };
  return {
    stroke,
    width: bold ? 2.25 : 1.5,
    dash: dash.map((length) => length * devicePixelRatio),
    fill: area ? () => `${css(colour)}1c` : undefined,
    points: { show: false, filter, size: 6, fill: stroke },
  };
}

/** A range for shares: room around the values, out to whole hundredths, and never beyond 0 to 1. */
export const aroundShares = (low, high) => [
  Math.max(0, Math.floor(100 * low - 0.5) / 100),
  Math.min(1, Math.ceil(100 * high + 0.5) / 100),
];

function axis({ format, tickFormat = format, label, steps }) {
  return {
    font: font(),
    label,
    labelFont: font(),
    labelSize: 16,
    ...(steps && { incrs: steps }),
    stroke: () => css("muted"),
    grid: { show: Boolean(format), stroke: () => css("track"), width: 1 },
    ticks: { show: false },
    values: (_plot, values, _axis, _space, step) =>
      values.map((value) => (format ? tickFormat(value) : tick(value, step))),
  };
}

/** A lone point goes in the middle, where uPlot would give it years of room. */
function aroundTimes({ data: [times] }) {
  const room = times.at(-1) - times[0] < 10 ? 60 : 0;
  return [times[0] - room, times.at(-1) + room];
}

export function interpolated(points, x) {
  const after = points.findIndex((point) => point[0] >= x);
  if (after < 1) return points[after]?.[0] === x ? points[after][1] : null;
  const [[x0, y0], [x1, y1]] = [points[after - 1], points[after]];
  return y0 + ((y1 - y0) * (x - x0)) / (x1 - x0);
}
