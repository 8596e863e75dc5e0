// How many offers were placed or are waiting, and the head of the review queue.

import { badge, bar, el, empty, figure, fill, item, name, note, showAges } from "./dom.js";
import { share, whole } from "./format.js";
import { longTable, table } from "./tables.js";

export const NO_PRODUCTS = "No product is counted. Count some with `streamer load products FILE`.";

const DECIDERS = {
  from_feeds: ["Its feed", "grey"],
  by_people: ["A person", "green"],
  placed: ["The model", "blue"],
  waiting: ["Nobody yet", "orange"],
};

export function showOffers({ totals, queue }, clock) {
  showAges(["placed", "review"], clock, totals.products ? 0 : null);
  fill("placed", totals.products ? placed(totals) : empty(NO_PRODUCTS));
  fill("review", queue.length ? review(queue) : empty("No product needs a person’s decision."));
}

function placed(totals) {
  const rows = Object.entries(DECIDERS).map(([column, [label, colour]]) => [
    label,
    bar(totals[column] / totals.products, colour),
    whole(totals[column]),
  ]);
  return [
    figure(whole(totals.placed), `placed, and ${whole(totals.waiting)} waiting`),
    note("An offer is a product that came with no category."),
    table(["Chosen by", "", "Products"], rows),
  ];
}

function review(queue) {
  const cells = ({ product_id: id, title, category, suggestions, probability, reason }) => [
    [
      el("p", item({ item_id: id, title })),
      el(
        "p.muted",
        category != null && [name(category), " "],
        suggestions?.length ? ["→ ", name(suggestions[0])] : "No suggestion",
      ),
    ],
    badge(reason === "suspect" ? "warning" : "idle", reason),
    share(probability),
  ];
  const headings = ["Product → suggestion", "Why", "Chance"];
  return [
    longTable("review", headings, queue, cells, { view: "review_queue" }),
    note("`streamer review` goes through these in the terminal, one key for each."),
  ];
}
