// The ingest rate, and the checks.

import { Chart } from "./chart.js";
import { el, fill, inState, prose, showAges } from "./dom.js";
import { compact, rate } from "./format.js";

const MARKS = { ok: "✓", warning: "!", failing: "✕", idle: "?" };
// Samples come every five seconds, so a longer period means that nothing was running.
const GAP_SECONDS = 30;

const chart = new Chart("rate-chart", {
  title: "Records a second",
  y: { format: rate, tickFormat: compact, range: (_low, high) => [0, Math.max(1, 1.15 * high)] },
});

export function showHealth(status, clock) {
  showRates(status, clock);
  showAges(["checks"], clock, 0);
  const lines = status.checks.map((check) => checkLine(check, clock));
  fill("checks", el("ul.checks", lines));
}

function showRates({ rates, totals }, clock) {
  const points = (outcome) =>
    rates.map((row) => [row.time, row.seconds > GAP_SECONDS ? null : row[outcome]]);
  const lines = [
    { label: "counted", colour: "blue", bold: true, area: true, points: points("counted") },
  ];
  if (rates.some((row) => row.rejected))
    lines.push({ label: "rejected", colour: "red", dash: [4, 2], points: points("rejected") });
  chart.show(
    lines,
    "No topic was read in the last 30 minutes. The rate shows while `streamer consume` runs.",
  );
  const seconds = rates.length ? Date.parse(totals.read_at) / 1000 - rates.at(-1).time : null;
  showAges(["rate"], clock, seconds, seconds > GAP_SECONDS);
}

/** A check that cannot be read again is neither passed nor failed. */
function checkLine({ name, state, message }, { outdated }) {
  const [shown, ariaLabel] = outdated ? ["idle", `was ${state}`] : [state, state];
  const mark = Object.assign(el("span.mark", MARKS[shown]), { role: "img", ariaLabel });
  return inState(shown, el("li", mark, el("b", name), el("p", prose(message))));
}
