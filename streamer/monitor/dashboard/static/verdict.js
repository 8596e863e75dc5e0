// The headline above every section: whether events flow, and what needs attention.

import { byId, el, fill, inState, prose } from "./dom.js";
import { duration, share } from "./format.js";
import { hasNegatives } from "./tiles.js";

const OUTCOMES = ["counted", "rejected", "filtered", "duplicates", "forgotten"];
const READING_SECONDS = 5;

export function showVerdict(state, headline, lines) {
  inState(state, byId("verdict"));
  fill("headline", headline);
  fill(
    "lede",
    lines.map((line) => el("p", prose(line))),
  );
  document.title = state === "failing" ? `${headline} · Streamer` : "Streamer";
}

export const showHeadline = (status) => showVerdict(...verdict(status));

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
