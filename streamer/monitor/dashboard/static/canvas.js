// What a chart draws besides its lines.

const style = () => getComputedStyle(document.body);
export const css = (colour) => style().getPropertyValue(`--${colour}`).trim();
export const font = (scale = 1) => `${11 * scale}px ${style().fontFamily}`;

const at = (plot, x, y) => [plot.valToPos(x, "x", true), plot.valToPos(y, "y", true)];

function drawing({ ctx }, settings, draw) {
  ctx.save();
  Object.assign(ctx, settings);
  ctx.beginPath();
  draw(ctx);
  ctx.restore();
}

function guide(plot, from, to) {
  drawing(plot, { strokeStyle: css("grey"), lineWidth: devicePixelRatio }, (ctx) => {
    ctx.setLineDash([3 * devicePixelRatio, 4 * devicePixelRatio]);
    ctx.moveTo(...from);
    ctx.lineTo(...to);
    ctx.stroke();
  });
}

export function drawDiagonal(plot) {
  const end = Math.min(plot.scales.x.max, plot.scales.y.max);
  guide(plot, at(plot, 0, 0), at(plot, end, end));
}

/** Its ends reach a little past its points, so that one point has a band too. */
export function drawBand(plot, { colour, points }) {
  const reach = 3 * devicePixelRatio;
  const edge = (column) => {
    const line = points.map((point) => at(plot, point[0], point[column]));
    const [[x0, y0], [x1, y1]] = [line[0], line.at(-1)];
    return [[x0 - reach, y0], ...line, [x1 + reach, y1]];
  };
  drawing(plot, { fillStyle: `${css(colour)}26` }, (ctx) => {
    for (const point of [...edge(1), ...edge(2).reverse()]) ctx.lineTo(...point);
    ctx.fill();
  });
}

/** A line at each mark. The latest get their labels first, and the others where there is room. */
export function drawMarks(plot, marks) {
  const { left, top, height } = plot.bbox;
  const text = { fillStyle: css("muted"), font: font(devicePixelRatio), textBaseline: "top" };
  let free = Infinity;
  for (const { x, label } of marks.toReversed()) {
    const [position] = at(plot, x, 0);
    guide(plot, [position, top], [position, top + height]);
    drawing(plot, { ...text, textAlign: "left" }, (ctx) => {
      const { width } = ctx.measureText(`${label} `);
      const start = Math.max(left, position - width);
      if (start + width > free) return;
      ctx.fillText(label, start, top);
      free = start;
    });
  }
}
