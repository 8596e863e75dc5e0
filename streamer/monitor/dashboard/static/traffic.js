// What users are doing: what is rising, the positive rate by context and by item, and who is capped.

import { bar, el, empty, figure, fill, item, name, note, showAges } from "./dom.js";
import { chance, compact, counted, minute, share, whole } from "./format.js";
import { FEW, intervalScale, longTable } from "./tables.js";

export const NO_INTERACTIONS =
  "No interaction is counted. Count some with `streamer load interactions FILE`.";

export function showTraffic(data, clock) {
  const any = data.totals.positive_rate != null;
  const cards = { trending, context, skew, heavy };
  showAges(Object.keys(cards), clock, any ? 0 : null);
  for (const [id, content] of Object.entries(cards))
    fill(id, any ? content(data) : empty(NO_INTERACTIONS));
}

function trending({ trending: { items, period, past, until } }) {
  const when = past
    ? `the ${period} up to ${minute(Date.parse(until) / 1000)}, where the stream ends`
    : `the last ${period}`;
  if (!items.length) return empty(`No item was above its own pace in ${when}.`);
  const cells = (row) => [
    item(row),
    whole(row.positives),
    bar(row.score / items[0].score, "green"),
    row.score.toFixed(1),
  ];
  return [
    note(
      `The top ${items.length} of ${when}. A rise is in standard deviations above the item’s own pace.`,
    ),
    longTable("trending", ["Item", "Positives", "", "Rise"], items, cells),
  ];
}

function heavy({ heavy_users: users }) {
  if (!users.length) return empty("No user has so many events that the models cap their weight.");
  const amount = (row, column) => [
    whole(row[column]),
    el("p.muted", `${whole(row[`withheld_${column}`])} left out`),
  ];
  const cells = (row) => [name(row.user_id), amount(row, "events"), amount(row, "positives")];
  return [
    figure(whole(users[0].total), "capped in the models"),
    note("They repeat one item, or have far more events than others. The counts keep them all."),
    longTable("heavy", ["User", "Events", "Positives"], users, cells, {
      few: 5,
      view: "heavy_users",
    }),
  ];
}

function skew({ totals, cardinalities, top_items: items }) {
  const size = (noun) =>
    cardinalities[`${noun}s_estimated`]
      ? `about ${compact(cardinalities[`${noun}s`])} ${noun}s`
      : counted(cardinalities[`${noun}s`], noun);
  const top = items.slice(0, 5);
  const held = (column) => share(top.reduce((sum, row) => sum + row[column], 0));
  const holders = top.length > 1 ? `The top ${top.length} items hold` : "The top item holds";
  const cells = (row) => [
    item(row),
    chance(row.probability),
    bar(row.share / items[0].share),
    share(row.share),
  ];
  const options = { total: cardinalities.items, view: "item_probabilities" };
  return [
    figure(chance(totals.positive_rate), "of events are positive"),
    el(
      "p.muted",
      `From ${size("user")} and ${size("item")}. `,
      top.length > 0 &&
        `${holders} ${held("share")} of the positives and ${held("event_share")} of the events.`,
    ),
    top.length > 0 && longTable("skew", ["Item", "Rate", "", "Share"], items, cells, options),
  ];
}

function context({ contexts }) {
  if (!contexts.length)
    return empty("No event has a context. Name fields such as the slot in a topic’s `context`.");
  const ends = (row) => [row.low, row.high];
  return [...Map.groupBy(contexts, (row) => row.field)].map(([field, rows]) => {
    const scale = intervalScale(rows.map(ends), chance);
    const headings = [name(field), "Events", scale.heading, "Rate"];
    const cells = (row) => [
      name(row.value),
      whole(row.events),
      [scale.bar(ends(row)), el("p.muted.ends", ends(row).map(chance).join("–"))],
      chance(row.probability),
    ];
    // Values that all fit in view go in their own order, and otherwise the commonest first.
    if (rows.length <= FEW)
      rows.sort((a, b) => a.value.localeCompare(b.value, "en", { numeric: true }));
    const options = { view: "context_rates" };
    return el("div.group", longTable(`context ${field}`, headings, rows, cells, options));
  });
}
