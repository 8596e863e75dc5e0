// Keeps the open section fresh. Parts refresh apart, so that a slow one holds up no other.

import { showCategories } from "./categories.js";
import { showClicks } from "./clicks.js";
import { age, byId, el, fill, inState, prose } from "./dom.js";
import { showHealth } from "./health.js";
import { showIngest } from "./ingest.js";
import { showLists } from "./lists.js";
import { showOffers } from "./offers.js";
import { Part } from "./part.js";
import { followAddress, place } from "./place.js";
import { onUnfold } from "./tables.js";
import { showTiles } from "./tiles.js";
import { showTraffic } from "./traffic.js";
import { questions } from "./try.js";
import { showHeadline, showVerdict } from "./verdict.js";

function showStatus(status, clock) {
  byId("figures").hidden = false;
  byId("figures").classList.toggle("outdated", clock.outdated);
  fill("updated", age(clock, 0, false, "Updated "));
  if (!clock.outdated) showHeadline(status);
  showTiles(status, clock);
  showHealth(status, clock);
  showIngest(status, clock);
}

const health = new Part({
  path: () => "health",
  everySeconds: 1.9,
  show: showStatus,
  fail: (headline, advice) => showVerdict("failing", headline, [advice]),
});
const part = (path, show) => new Part({ path, show, leader: health });
const clicks = part(() => `clicks/${place().span}`, showClicks);
const lists = part(() => `lists/${place().span}`, showLists);
const categories = part(() => `categories/${place().span}`, showCategories);

const PARTS = {
  overview: [clicks, lists, categories],
  ingest: [],
  traffic: [part(() => "traffic", showTraffic)],
  clicks: [clicks],
  lists: [lists],
  categories: [categories],
  offers: [part(() => "offers", showOffers)],
  try: questions,
};

function tick() {
  if (document.hidden) return;
  const parts = PARTS[place().section];
  [health, ...parts].forEach((one) => one.tick());
  // The headline speaks for an outage, and a question for its own failure.
  const failure = !health.failure && parts.find((one) => one.leader && one.failure)?.failure;
  const notice = (advice) => el("p.verdict", "Some figures could not be read. ", prose(advice));
  fill("notice", failure ? inState("warning", notice(failure[1])) : null);
}

followAddress(tick);
onUnfold(tick);
document.addEventListener("visibilitychange", tick);
setInterval(tick, 1000);
