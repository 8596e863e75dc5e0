// Lag, and what became of records.

import { age, bar, el, empty, fill, name, note, prose, showAges } from "./dom.js";
import { duration, whole } from "./format.js";
import { FEW, longTable } from "./tables.js";
import { lagAge } from "./tiles.js";

const RARE_OUTCOMES = ["filtered", "duplicates", "forgotten"];

export function showIngest(status, clock) {
  showLag(status.partitions, clock);
  showRecords(status, clock);
  showRejects(status.reject_reasons, clock);
}

function showLag(partitions, clock) {
  fill("lag-age", lagAge(partitions, clock));
  if (!partitions.length)
    return fill("lag", empty("Lag shows once `streamer consume` has found its topics."));
  // Rows keep their places while they all fit in view.
  const rows = partitions.length > FEW ? partitions.toSorted((a, b) => b.lag - a.lag) : partitions;
  const scale = Math.max(1000, ...partitions.map((row) => row.lag));
  const cells = (row) => [
    [name(row.source), el("span.muted", ` ${row.partition} ${row.obstacle ?? ""}`)],
    bar(row.lag / scale, row.stale ? "grey" : row.wait_seconds > 60 ? "red" : "blue"),
    whole(row.lag),
  ];
  fill("lag", longTable("lag", ["Partition", "", "Lag"], rows, cells));
}

function showRecords({ sources, totals }, clock) {
  fill("records-age", age(clock, totals.age_seconds));
  if (!sources.length)
    return fill("records", empty("Nothing has been read from a topic or a file."));
  const others = (row) =>
    RARE_OUTCOMES.filter((one) => row[one]).map((one) => `${whole(row[one])} ${one}`);
  const cells = (row) => [
    [name(row.source), el("p.muted", others(row).join(", "))],
    whole(row.counted),
    whole(row.rejected),
  ];
  fill("records", longTable("records", ["Source", "Counted", "Rejected"], sources, cells));
}

function showRejects(reasons, clock) {
  showAges(["rejects"], clock, 0);
  if (!reasons.length) return fill("rejects", empty("No record is rejected."));
  const cells = (row) => [
    [el("p", prose(row.reason)), el("p.muted", name(row.source))],
    `${duration(row.age_seconds + clock.elapsed)} ago`,
    whole(row.recent),
    whole(row.records),
  ];
  const headings = ["Reason", "Last", "10 min", "All"];
  fill(
    "rejects",
    longTable("rejects", headings, reasons, cells, { view: "reject_reasons" }),
    note(
      "`streamer retry` decodes them again, and `streamer dismiss` deletes those that it does not mend.",
    ),
  );
}
