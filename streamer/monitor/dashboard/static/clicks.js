// The click models: AUC over time, and the latest figures.

import { aroundShares, Chart } from "./chart.js";
import { labelOf, showCurves, styleOf } from "./curves.js";
import { badge, el, figure, fill, note, showAges, swatch } from "./dom.js";
import { counted, minute, score } from "./format.js";
import { changes, modelLines, noCycles, stretches, thinning } from "./history.js";
import { intervalScale, longTable, table } from "./tables.js";
import { pendingPin } from "./tiles.js";

const CARDS = ["served", "auc", "serving", "roc", "gap", "calibration"];
const UNMEASURED = "Once interactions are counted, `streamer work --once` measures the models.";

const y = { format: score, range: aroundShares };
const aucChart = new Chart("auc-chart", { title: "AUC over time", y });
const servedChart = new Chart("served-chart", { title: "AUC of the serving model", y });

export function showClicks(data, clock) {
  const { serving, evaluations, span } = data;
  showAges(CARDS, clock, evaluations[0]?.age_seconds, serving.stale);
  // The serving model is first, so it gets the solid line.
  [serving.model, ...evaluations.map((row) => labelOf(row, evaluations)).sort()].forEach(styleOf);
  const missing = evaluations.find((row) => row.auc == null)?.note;
  const otherwise = evaluations.length
    ? (missing ?? "The latest run has nothing to draw here.")
    : UNMEASURED;
  showHistory(data, serving.run_id ? (missing ?? noCycles(span)) : UNMEASURED);
  showServing(data);
  showCurves(data, otherwise);
}

function showHistory({ history, thinned, serving }, otherwise) {
  const interval = (row) =>
    row.auc_low == null ? "" : ` (${score(row.auc_low)}–${score(row.auc_high)})`;
  const lines = (rows) => modelLines(rows, "auc", serving.model, styleOf, interval);
  const served = history.filter((row) => row.serving);
  const marks = changes(history);
  aucChart.show(lines(history), otherwise, {
    bands: bands(served),
    marks,
    remarks: new Map(served.map((row) => [row.time, row.note])),
    caption: `Shaded: the 95% interval of the model that served. ${thinning(thinned)}`,
  });
  const cells = (mark) => [[el("p", mark.label), mark.note && note(mark.note)], minute(mark.x)];
  const options = { few: 2 };
  fill(
    "changes",
    marks.length > 0 &&
      longTable("changes", ["Change", "When"], marks.toReversed(), cells, options),
  );

  const own = history.filter((row) => row.model === serving.model);
  servedChart.show(lines(own), otherwise, { bands: bands(own), caption: serving.model });
}

function bands(rows) {
  const measured = rows.filter((row) => row.auc_low != null);
  return stretches(measured, (row) => `${row.model} ${row.protocol}`).map((stretch) => ({
    label: stretch[0].model,
    colour: styleOf(stretch[0].model).colour,
    points: stretch.map((row) => [row.time, row.auc_low, row.auc_high]),
  }));
}

function showServing({ serving, evaluations, servable }) {
  const pin = pendingPin(serving) ?? (serving.pinned && "pinned");
  const since = `since ${minute(Date.parse(serving.since) / 1000)}`;
  const heading = [
    figure(serving.model, since, pin && badge("warning", pin)),
    note(serving.reason),
  ];
  const measured = evaluations.filter((row) => row.auc != null);
  if (!measured.length) return fill("serving", heading);

  const ends = (row) => [row.auc_low ?? row.auc, row.auc_high ?? row.auc];
  const scale = intervalScale(measured.map(ends), score);
  const role = (label) => {
    if (label === serving.model) return badge("ok", "serving");
    if (serving.held_back.includes(label)) return badge("warning", "held back");
    return !servable.includes(label) && badge("idle", "baseline");
  };
  const slates = measured.some((row) => row.slate_auc != null);
  const rows = measured.map((row) => {
    const label = labelOf(row, evaluations);
    const style = styleOf(label);
    return [
      [swatch(style), label, " ", role(label)],
      scale.bar(ends(row), style.colour),
      score(row.auc),
      ...(slates ? [score(row.slate_auc)] : []),
    ];
  });
  const { test_events: events, protocol } = measured[0];
  const test = `On ${counted(events, "held-out event")}, by the \`${protocol}\` protocol.`;
  fill(
    "serving",
    heading,
    table(["Model", scale.heading, "AUC", ...(slates ? ["In slate"] : [])], rows),
    note(`${test} A baseline is only for comparison, and never serves.`),
    notes(evaluations).map(note),
  );
}

/** Each note once, with the models that it is about unless it is about all. */
function notes(evaluations) {
  const byNote = Map.groupBy(
    evaluations.filter((row) => row.note),
    (row) => row.note,
  );
  const about = (rows) => rows.map((row) => labelOf(row, evaluations)).join(", ");
  return [...byNote].map(([text, rows]) =>
    rows.length === evaluations.length ? text : `${about(rows)}: ${text}`,
  );
}
