// The latest run's ROC and calibration curves.

import { Chart, interpolated } from "./chart.js";
import { chance, counted, percent, signed } from "./format.js";
import { palette } from "./legend.js";

export const styleOf = palette();

const wholeRange = () => [0, 1];
const fromZero = (_low, high) => [0, 1.08 * high || 1];
const rateAxis = (label) => ({ format: percent, label, range: wholeRange, steps: [0.25, 0.5] });
const shareAxis = (label) => ({ format: chance, tickFormat: percent, label, range: fromZero });

const rocChart = new Chart("roc-chart", {
  title: "ROC curves",
  diagonal: true,
  continuous: true,
  x: rateAxis("False positive rate"),
  y: rateAxis("True positive rate"),
});
const gapChart = new Chart("gap-chart", {
  title: "ROC gaps",
  x: rateAxis("False positive rate"),
  y: {
    format: (gap) => signed(100 * gap, 1),
    label: "Points of true positive rate",
    range: (low, high) => [Math.min(1.08 * low, -0.005), Math.max(1.08 * high, 0.005)],
  },
});
const calibrationChart = new Chart("calibration-chart", {
  title: "Calibration",
  diagonal: true,
  x: shareAxis("Predicted"),
  y: shareAxis("Observed"),
});

export function showCurves({ serving, evaluations, roc, calibration }, otherwise) {
  const rocLines = curves(roc, evaluations, serving.model);
  rocChart.show(rocLines, otherwise);
  const best = rocLines.find((line) => line.label === labelOf(evaluations[0], evaluations));
  gapChart.show(best ? rocLines.map((line) => gap(line, best)) : [], otherwise, {
    caption: `Zero is ${best?.label}, which has the best AUC.`,
  });
  calibrationChart.show(curves(calibration, evaluations, serving.model), otherwise, {
    caption: "Each point is a bin of test events.",
  });
}

/** The model's name, with its settings where the run has it more than once. */
export function labelOf({ model, parameters }, evaluations) {
  if (evaluations.filter((row) => row.model === model).length < 2) return model;
  return [model, ...Object.entries(parameters).map((pair) => pair.join("="))].join(" ");
}

function curves(points, evaluations, servingModel) {
  const byLabel = [...Map.groupBy(points, (point) => labelOf(point, evaluations))];
  return byLabel
    .sort(([a], [b]) => a.localeCompare(b))
    .map(([label, rows]) => {
      // The chart holds one y for each x, so a vertical step leans by a hair.
      const xs = rows.map(({ x }, index) => (x === rows[index - 1]?.x ? x + index * 1e-12 : x));
      const size = ({ events }) => events && ` of ${counted(events, "event")}`;
      return {
        label,
        ...styleOf(label),
        bold: label === servingModel,
        points: rows.map((row, index) => [xs[index], row.y]),
        notes: new Map(rows.map((row, index) => [xs[index], size(row)])),
      };
    });
}

/** Curves that lie on top of each other come apart once the best is taken from each. */
function gap(line, best) {
  const xs = Array.from({ length: 51 }, (_, step) => step / 50);
  const points = xs.map((x) => [x, interpolated(line.points, x) - interpolated(best.points, x)]);
  return { ...line, points, notes: null };
}
