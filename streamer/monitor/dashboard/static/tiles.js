// The overview's tiles: the rate, the lag, and how good what serves is.

import { age, badge, el, figure, fill } from "./dom.js";
import { compact, counted, duration, rate, score, share, times, whole } from "./format.js";

const TRENDS = { better: ["ok", "▲"], steady: ["idle", "●"], worse: ["failing", "▼"] };

export function showTiles(status, clock) {
  const tiles = [ingestTile, lagTile, servingTile, listTile, categoryTile];
  fill(
    "tiles",
    tiles.map((make) => make(status, clock)),
  );
}

export const hasNegatives = (totals) => totals.events > totals.positives;

/** What to say of a pin that another model is standing in for. */
export function pendingPin({ model, pinned, held_back: heldBack }) {
  if (!pinned || pinned === model) return null;
  const when = heldBack.includes(pinned) ? "but held back" : "from the next cycle";
  return `${pinned} is pinned, ${when}`;
}

const tile = (title, when, value, detail) =>
  el("div.tile", el("header", el("span", title), when), value, el("p.muted", detail));

function ingestTile({ totals }, clock) {
  const rejected =
    totals.rejected_per_second > 0 && `; ${rate(totals.rejected_per_second)}/s rejected`;
  const detail = [`${counted(totals.events, "event")} in all`, rejected];
  const speed = totals.records_per_second;
  return tile(
    "Ingest",
    age(clock, totals.age_seconds),
    figure(rate(speed), speed != null && "records/s"),
    detail,
  );
}

/** The oldest check speaks for the total. */
export function lagAge(partitions, clock) {
  const ages = partitions.map((partition) => partition.age_seconds).filter((one) => one != null);
  return age(
    clock,
    ages.length ? Math.max(...ages) : null,
    partitions.some((one) => one.stale),
  );
}

function lagTile({ totals, partitions }, clock) {
  const wait = Math.max(0, ...partitions.map((partition) => partition.wait_seconds));
  const detail =
    wait >= 10
      ? `The oldest has waited ${duration(wait)}`
      : partitions.length
        ? `Over ${counted(partitions.length, "partition")}`
        : "No topic has been read";
  const value = figure(
    (totals.lag < 1e7 ? whole : compact)(totals.lag),
    totals.lag != null && "records",
  );
  return tile("Lag", lagAge(partitions, clock), value, detail);
}

function servingTile({ serving, totals }, clock) {
  if (!hasNegatives(totals) && serving.auc == null) {
    const why = totals.positives ? "No negatives to learn from" : "No interactions yet";
    return tile("Click model", null, figure("–"), why);
  }
  const pin = pendingPin(serving);
  const [state, arrow] = TRENDS[serving.trend] ?? [];
  const change = serving.trend && `, usually ${score(serving.usual_auc)}`;
  return tile(
    "Click model",
    age(clock, serving.age_seconds, serving.stale),
    figure(serving.model, null, state && badge(state, `${arrow} ${serving.trend}`)),
    [serving.auc == null ? "No AUC yet" : `AUC ${score(serving.auc)}`, change, pin && `; ${pin}`],
  );
}

function listTile({ serving, totals, list_evaluations: rows }, clock) {
  const ndcg = (model) => rows.find((row) => row.model === model)?.ndcg;
  const [own, popular] = [ndcg(serving.list_model), ndcg("popular")];
  if (!serving.list_model) {
    return hasNegatives(totals)
      ? tile("Lists", null, figure(serving.model), "By the chance of a click")
      : tile("Lists", null, figure("–"), "No list model yet");
  }
  return tile(
    "Lists",
    age(clock, rows[0]?.age_seconds, serving.stale),
    figure(serving.list_model),
    own == null
      ? "No NDCG yet"
      : [`NDCG ${score(own)}`, popular > 0 && `, ${times(own, popular)} popular`],
  );
}

function categoryTile({ totals, offers, category_evaluation: latest }, clock) {
  const waiting = offers.waiting > 0 && `; ${counted(offers.waiting, "offer")} waiting`;
  return tile(
    "Categories",
    age(clock, latest?.age_seconds, latest?.stale),
    figure(share(latest?.top3), latest?.top3 != null && "top-3"),
    [
      `${counted(totals.products, "product")} in ${counted(totals.categories, "category", "categories")}`,
      waiting,
    ],
  );
}
