// The classifier: accuracy over time, and where it goes wrong.

import { aroundShares, Chart } from "./chart.js";
import { bar, el, empty, fill, name, note, showAges } from "./dom.js";
import { counted, percent, score, share, whole } from "./format.js";
import { noCycles, thinning } from "./history.js";
import { longTable } from "./tables.js";

// The worker keeps no more.
const MOST_CONFUSIONS = 50;

const y = { format: share, tickFormat: percent, range: aroundShares };
const chart = new Chart("accuracy-chart", { title: "Top-1 and top-3 accuracy over time", y });
const top1Chart = new Chart("top1-chart", { title: "Top-1 accuracy over time", y });

export function showCategories({ latest, history, span, thinned, weakest, confusions }, clock) {
  showAges(
    ["top1", "accuracy", "weakest", "confusions"],
    clock,
    latest?.age_seconds,
    latest?.stale,
  );
  const measured = latest?.top1 != null;
  const unmeasured =
    latest?.note ?? "Once products are counted, `streamer work --once` measures this.";
  const points = (column) => history.map((row) => [row.time, row[column]]);
  const top1 = { label: "top-1", colour: "blue", bold: true, points: points("top1") };
  const top3 = { label: "top-3", colour: "green", dash: [8, 3], points: points("top3") };
  const otherwise = measured ? noCycles(span) : unmeasured;
  chart.show([top1, top3], otherwise, { caption: thinning(thinned) });
  top1Chart.show([top1], otherwise);

  fill("weakest", weakest.length ? weakTable(weakest) : empty(unmeasured));
  const none = measured ? "No held-out product was put in the wrong category." : unmeasured;
  fill("confusions", confusions.length ? confusionTable(confusions) : empty(none));
}

function weakTable(rows) {
  const cells = (row) => [
    name(row.category),
    whole(row.test_products),
    bar(row.f1, "orange"),
    score(row.f1),
  ];
  const few = rows[0].barely_tested;
  return [
    longTable("weakest", ["Category", "Tested", "", "F1"], rows, cells, {
      view: "category_metrics",
    }),
    few > 0 &&
      note(`At the end: ${counted(few, "category", "categories")} with under five test products.`),
  ];
}

function confusionTable(rows) {
  const cells = (row) => [
    [name(row.category), el("span.muted", " → "), name(row.predicted)],
    whole(row.products),
    share(row.share),
  ];
  return [
    longTable("confusions", ["True → predicted", "Products", "Share"], rows, cells),
    rows.length >= MOST_CONFUSIONS && note(`Only the ${rows.length} commonest are kept.`),
  ];
}
