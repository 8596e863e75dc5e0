// The top of the page: whether events flow, and how good what serves is.

import { age, badge, byId, el, figure, fill, inState, prose } from "./dom.js";
import { compact, counted, duration, rate, score, share, times, whole } from "./format.js";

const OUTCOMES = ["counted", "rejected", "filtered", "duplicates", "forgotten"];
const READING_SECONDS = 5;
const TRENDS = { better: ["ok", "▲"], steady: ["idle", "●"], worse: ["failing", "▼"] };

export function showVerdict(state, headline, lines) {
  inState(state, byId("verdict"));
  fill("headline", headline);
  fill(
    "lede",
    lines.map((line) => el("p", prose(line))),
  );
  document.title = state === "failing" ? `${headline} · Streamer` : "Streamer";
}

export function showSummary(status, clock) {
  if (!clock.outdated) showVerdict(...verdict(status));
  fill(
    "tiles",
    [ingestTile, lagTile, servingTile, listTile, categoryTile].map((make) => make(status, clock)),
  );
}

function verdict(status) {
  const { checks, totals, sources, processes } = status;
  const messages = (state) => checks.filter((one) => one.state === state).map((one) => one.message);
  const [failures, warnings] = [messages("failing"), messages("warning")];
  const loss = losing(totals);
  if (failures.length) return ["failing", loss ?? "Needs attention", failures];
  if (processes.some((process) => process.state === "awaited"))
    return ["warning", "The database is back", warnings];
  if (!sources.some((source) => OUTCOMES.some((outcome) => source[outcome])))
    return [
      warnings.length ? "warning" : "idle",
      "No events yet",
      [...warnings, firstStep(status)],
    ];
  if (checks.some((one) => one.name === "counting" && one.state !== "ok"))
    return ["warning", "Check what is being counted", warnings];
  const [state, headline] = loss ? [warnings.length ? "warning" : "idle", loss] : flow(status);
  if (warnings.length) return ["warning", headline, warnings];
  return [state, headline, [allWell(status)]];
}

/** A headline, if records arrive and none of them counts. */
function losing({ records_per_second, rejected_per_second, skipped_per_second }) {
  if (records_per_second > 0) return null;
  if (skipped_per_second > 0) return "Records arrive, but none counts";
  return rejected_per_second > 0 ? "Every record is being rejected" : null;
}

function flow({ totals, sources, processes }) {
  if (totals.records_per_second > 0) return ["ok", "Events are flowing"];
  if (sources.some((row) => row.source === "(files)" && row.age_seconds < READING_SECONDS))
    return ["ok", "Reading a file"];
  return processes.some((process) => process.role === "consumer")
    ? ["ok", "Waiting for events"]
    : ["idle", "Idle, with no consumer running"];
}

function firstStep({ processes, kafka_servers: servers }) {
  const consumers = processes.filter((process) => process.role === "consumer");
  if (!consumers.length)
    return "Start `streamer consume` to read Kafka, or run `streamer load interactions FILE`.";
  const topics = [...new Set(consumers.flatMap((consumer) => consumer.topics ?? []))];
  const named = topics.map((topic) => `\`${topic}\``).join(" or ") || "its topics";
  const where = servers ? `${named} at \`${servers}\`` : named;
  return `A consumer is running. Produce to ${where}, or run \`streamer send interactions FILE\`.`;
}

const hasNegatives = (totals) => totals.events > totals.positives;

function allWell({ totals, serving, category_evaluation: categories }) {
  const quiet = !(totals.records_per_second > 0) && totals.age_seconds >= READING_SECONDS;
  const trend = serving.trend === "steady" ? "steady" : `${serving.trend} than usual`;
  const sentences = [
    "Every check passes.",
    quiet && `The last record came ${duration(totals.age_seconds)} ago.`,
    hasNegatives(totals) &&
      `\`${serving.model}\` is serving${serving.trend ? `, and its AUC is ${trend}` : ""}.`,
    serving.list_model && `\`${serving.list_model}\` orders the lists.`,
    categories?.top1 != null && `The classifier’s top-1 accuracy is ${share(categories.top1)}.`,
  ];
  return sentences.filter(Boolean).join(" ");
}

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
