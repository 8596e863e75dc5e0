// Numbers and times as text. A missing value is a dash.

const orDash = (format) => (value) => (value == null ? "–" : format(value));
const numbers = (options) => orDash(new Intl.NumberFormat("en-US", options).format);

export const whole = numbers({ maximumFractionDigits: 0 });
export const compact = numbers({ notation: "compact", maximumSignificantDigits: 3 });
export const percent = numbers({ style: "percent", maximumSignificantDigits: 3 });
export const chance = numbers({
  style: "percent",
  minimumSignificantDigits: 3,
  maximumSignificantDigits: 3,
});
export const share = numbers({ style: "percent", minimumFractionDigits: 1 });
export const score = orDash((value) => value.toFixed(3));
export const rate = orDash((value) => (value < 10 ? `${+value.toFixed(1)}` : whole(value)));

export const times = (value, base) => (base > 0 ? `${(value / base).toFixed(2)}×` : "–");

/** What rounds to zero has no sign. */
export function signed(value, digits) {
  const size = Math.abs(value).toFixed(digits);
  return +size === 0 ? size : (value < 0 ? "−" : "+") + size;
}

export function counted(amount, noun, plural = `${noun}s`) {
  return `${whole(amount)} ${amount === 1 ? noun : plural}`;
}

export function duration(seconds) {
  const units = [
    [86400, "days"],
    [3600, "h"],
    [60, "min"],
  ];
  const [size, unit] = units.find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.floor(Math.max(seconds, 0) / size)} ${unit}`;
}

export function moment(seconds, options = { dateStyle: "medium", timeStyle: "medium" }) {
  return new Date(seconds * 1000).toLocaleString("en-GB", options);
}

export const minute = (seconds) => moment(seconds, { dateStyle: "medium", timeStyle: "short" });

/** The label of a tick on a time axis whose ticks are `step` seconds apart. */
export function tick(seconds, step) {
  if (step >= 28 * 86400) return moment(seconds, { month: "short", year: "numeric" });
  if (step >= 86400) return moment(seconds, { day: "numeric", month: "short" });
  if (step >= 6 * 3600)
    return moment(seconds, { weekday: "short", hour: "2-digit", minute: "2-digit" });
  return moment(seconds, { timeStyle: step >= 60 ? "short" : "medium" });
}
