// The list models behind `recommend`, each beside plain popularity.

import { Chart } from "./chart.js";
import { badge, bar, empty, fill, note, showAges, swatch } from "./dom.js";
import { counted, score, share, times } from "./format.js";
import { changes, modelLines, noCycles, thinning } from "./history.js";
import { palette } from "./legend.js";
import { table } from "./tables.js";

const UNMEASURED = "Once positives are counted, `streamer work --once` measures the lists.";

const styleOf = palette();
const y = { format: score, range: (low, high) => [0.85 * low, 1.1 * high || 1] };
const ndcgChart = new Chart("ndcg-chart", { title: "NDCG over time", y });
const listedChart = new Chart("listed-chart", { title: "NDCG beside popularity", y });

export function showLists({ serving, evaluations, history, span, thinned }, clock) {
  showAges(["listed", "ndcg", "quality"], clock, evaluations[0]?.age_seconds, serving.stale);
  const measured = evaluations.filter((row) => row.ndcg != null);
  const unmeasured = evaluations[0]?.note ?? UNMEASURED;
  const { list_model: model, list_reason: reason } = serving;
  [model ?? "popular", "popular"].forEach(styleOf);
  const lines = modelLines(history, "ndcg", model, styleOf);
  const otherwise = measured.length ? noCycles(span) : unmeasured;
  ndcgChart.show(lines, otherwise, { marks: changes(history), caption: thinning(thinned) });
  // The overview is only about what serves.
  const served = lines.filter((line) => model && [model, "popular"].includes(line.label));
  listedChart.show(served, model || !evaluations.length ? otherwise : reason);
  fill("quality", measured.length ? quality(serving, measured) : empty(unmeasured));
}

function quality(serving, rows) {
  const popular = rows.find((row) => row.model === "popular");
  const cells = (row) => [
    [
      swatch(styleOf(row.model)),
      row.model,
      " ",
      row.model === serving.list_model && badge("ok", "serving"),
    ],
    bar(row.ndcg / rows[0].ndcg, styleOf(row.model).colour),
    score(row.ndcg),
    times(row.ndcg, popular?.ndcg),
    share(row.recall),
    share(row.coverage),
  ];
  return [
    note(serving.list_reason),
    table(["Model", "", "NDCG", "To popular", "Recall", "Coverage"], rows.map(cells)),
    note(`On the latest likes of ${counted(rows[0].test_users, "user")}, which were held out.`),
    rows.filter((row) => row.note).map((row) => note(`${row.model}: ${row.note}`)),
  ];
}
