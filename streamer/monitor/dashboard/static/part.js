// A part of the page, which asks the server for its figures again and again.

import { ask } from "./api.js";

// An answer this overdue marks its figures as stale, even before the request has failed.
const OVERDUE_SECONDS = 10;
const LATE = ["The figures are late", "The database or the dashboard is slow to answer."];

// Wall time, which unlike performance.now() goes on while a laptop sleeps.
const seconds = () => Date.now() / 1000;

/**
 * `path()` is what to ask for, or null for nothing. `show(data, clock)` draws an answer, and
 * `fail(headline, advice)` a failure. While its `leader` fails, its figures are stale too.
 */
export class Part {
  constructor({ path, everySeconds = 4.9, show, fail, leader }) {
    Object.assign(this, { path, everySeconds, show, fail, leader });
  }

  tick() {
    const path = this.path();
    const waited = seconds() - this.askedAt;
    if (path !== this.askedPath) {
      this.#refresh(path);
    } else {
      if (this.waiting && waited > OVERDUE_SECONDS) this.failure ??= LATE;
      if (!this.waiting && waited >= this.everySeconds) this.#refresh(path);
      if (path) this.#draw();
    }
  }

  async #refresh(path) {
    [this.askedPath, this.askedAt, this.waiting] = [path, seconds(), Boolean(path)];
    if (!path) return (this.data = this.failure = null);
    const { data, failure } = await ask(path);
    // An answer to an earlier question can arrive late.
    if (path !== this.askedPath) return;
    [this.waiting, this.failure] = [false, failure];
    if (data) [this.data, this.readAt] = [data, seconds() - data.cached_seconds];
    this.#draw();
  }

  /** The last good answer stays up, and its ages go on growing. */
  #draw() {
    const outdated = Boolean(this.failure ?? this.leader?.failure);
    if (this.failure) this.fail?.(...this.failure);
    if (this.data) this.show(this.data, { elapsed: seconds() - this.readAt, outdated });
  }
}
