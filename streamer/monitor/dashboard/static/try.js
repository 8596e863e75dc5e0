// Type something, and see what the SQL functions answer.

import { badge, bar, byId, el, empty, fill, item, name, note } from "./dom.js";
import { chance, counted, score, share, signed, whole } from "./format.js";
import { NO_PRODUCTS } from "./offers.js";
import { Part } from "./part.js";
import { fold, longTable, table } from "./tables.js";
import { NO_INTERACTIONS } from "./traffic.js";

const TYPING_MS = 150;
// The server's limit.
const LONGEST = 2000;
// Less would show as 0.0.
const LEAST_EVIDENCE = 0.05;

export const questions = [
  new Part({ path: () => "examples", everySeconds: 30, show: showExamples }),
  question("rank", { q: "slate", user: "viewer", context: "slate-context" }, "ranked", ranked, {
    hint: "The items show here, by the chance that this user clicks each.",
  }),
  question("recommend", { q: "user" }, "recommended", recommended, {
    hint: "The items that they are likeliest to want show here.",
  }),
  question("similar", { q: "item" }, "similar", similar, {
    hint: "The items that the same users liked show here.",
  }),
  question("classify", { q: "title" }, "classified", classified, {
    hint: "Its likeliest categories show here, with the words that decided them.",
  }),
  question("match", { q: "offer" }, "matched", matched, {
    hint: "The stored products that are likeliest to be the same one show here.",
  }),
];

/** `fields` gives the input for each parameter. The question waits for `q`. */
function question(route, fields, output, render, { hint }) {
  function path() {
    const typed = Object.entries(fields).map(([parameter, id]) => [parameter, byId(id).value]);
    const problem = typed.map(([, text]) => fault(text)).find(Boolean);
    if (!problem && byId(fields.q).value) return `${route}?${new URLSearchParams(typed)}`;
    fill(output, empty(problem ?? hint));
    return null;
  }
  const part = new Part({
    path,
    show: (data, { outdated }) => outdated || fill(output, render(data)),
    fail: (_headline, advice) => fill(output, empty(advice)),
  });
  let timer;
  for (const id of Object.values(fields)) {
    byId(id).addEventListener("input", () => {
      clearTimeout(timer);
      timer = setTimeout(() => part.tick(), TYPING_MS);
    });
  }
  return part;
}

function fault(text) {
  const { length } = [...text];
  if (length > LONGEST)
    return `This has ${whole(length)} characters: type at most ${whole(LONGEST)}.`;
  return text.includes("\0") && "This holds a NUL character, which no id or title can: remove it.";
}

function showExamples({ users, items }) {
  const options = (rows, column) =>
    rows.map((row) => Object.assign(el("option"), { value: row[column] }));
  fill("some-users", options(users, "user_id"));
  fill("some-items", options(items, "item_id"));
}

function classified({ categories, evidence, best }) {
  if (!categories.length) return empty(NO_PRODUCTS);
  const verdict = best
    ? [el("b", name(best.category)), " is right at least 90% of the time."]
    : "No category is right 90% of the time for such a title.";
  const rows = categories.map(({ category, probability }) => [
    [name(category), words(category, evidence)],
    bar(probability),
    share(probability),
  ]);
  const caption = evidence.length
    ? "Word stems that speak for (+) and against (−) each category."
    : "No product holds any of these words, so these are the commonest categories.";
  return [el("p", verdict), table(["Category", "", "Probability"], rows), note(caption)];
}

function words(category, evidence) {
  const strongest = evidence
    .filter((row) => row.category === category && Math.abs(row.evidence) >= LEAST_EVIDENCE)
    .sort((a, b) => Math.abs(b.evidence) - Math.abs(a.evidence));
  const [shown, more] = fold(`words ${category}`, strongest, { few: 5 });
  const badges = shown.map(({ token, evidence }) =>
    badge(evidence > 0 ? "ok" : "failing", [
      name(token.replace(/\$$/, " (last)")),
      ` ${signed(evidence, 1)}`,
    ]),
  );
  return [el("div.words", badges), more];
}

function matched({ products }) {
  if (!products.length) return empty("No stored product resembles this title.");
  const cells = (row) => [item(row), bar(row.probability), share(row.probability)];
  return table(["Product", "", "The same"], products.map(cells));
}

const activity = (user) =>
  `This user has ${counted(user.events, "event")} and ${counted(user.positives, "positive")}.`;

function ranked({ user, items }) {
  if (!items.length) return empty("Type at least one id.");
  if (items[0].score == null) return empty(NO_INTERACTIONS);
  const caption = user ? activity(user) : "As for a new user.";
  return [note(caption), itemTable("ranked", items, "Chance", chance)];
}

function recommended({ user, items, serving }) {
  if (!items.length) return empty(user ? "No item is left for this user." : NO_INTERACTIONS);
  const caption = user
    ? activity(user)
    : "This user has no events, so these are the items that a new user would get.";
  const column = serving.list_model ? ["Score", score] : ["Chance", chance];
  return [note(caption), itemTable("recommended", items, ...column), note(serving.list_reason)];
}

function similar({ asked, items }) {
  if (!items.length) return empty("Nothing is known to be like this item.");
  return [el("p", "Like ", item(asked)), itemTable("similar", items, "Score", score)];
}

function itemTable(key, items, heading, format) {
  const cells = (row) => [item(row), bar(row.score / items[0].score), format(row.score)];
  return longTable(key, ["Item", "", heading], items, cells);
}
