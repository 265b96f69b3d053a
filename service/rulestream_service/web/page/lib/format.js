export const whole = (number) => Math.round(number).toLocaleString("en");
export const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
export const percent = (share) => `${(100 * share).toFixed(share && Math.abs(share) < 0.1 ? 1 : 0)}%`;
export const millis = (seconds) => (1000 * seconds).toFixed(seconds < 0.01 ? 1 : 0);
export const spaced = (name) => name.replaceAll("_", " ");
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

export const money = (amount) =>
  amount.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });

/** Times are ISO 8601 text, or milliseconds. */
export const clock = (time) => new Date(time).toLocaleTimeString("en-GB");
export const day = (time) => new Date(time).toLocaleDateString("en-GB", { dateStyle: "medium" });
export const moment = (time) =>
  new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });

/** An attribute's value, which may be any JSON. */
export const plain = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/** Put "a", "b" and "c" as: a, b and c. The parts may be elements. */
export function joined(parts, last = " and ") {
  return parts.flatMap((part, n) => [n === 0 ? "" : n === parts.length - 1 ? last : ", ", part]);
}
