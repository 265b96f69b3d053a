// Each variant's difference from the baseline, with the range in which the truth lies.
import { h, styled } from "../lib/dom.js";
import { money, percent } from "../lib/format.js";

const MEASURES = {
  revenue: "Revenue per visitor",
  orders: "Share of visitors who order",
  clicks: "Share of visitors who click",
};

const signed = (number, show) => `${number < 0 ? "−" : "+"}${show(Math.abs(number))}`;

export function intervals({ variants, baseline, goal, revenue_cap }) {
  const measured = Object.entries(variants).filter(([, variant]) => variant.evidence?.interval);
  if (!measured.length) return null;
  const show = goal === "revenue" ? money : (share) => `${(100 * share).toFixed(2)} points`;
  const reach =
    1.25 * Math.max(...measured.flatMap(([, { evidence }]) => evidence.interval.map(Math.abs))) || 1;
  const at = (difference) => `${50 + (50 * difference) / reach}%`;

  function row([name, { evidence }]) {
    const [low, high] = evidence.interval;
    const tone = low > 0 ? "good" : high < 0 ? "bad" : "accent";
    const track = h(`span.track.${tone}`, h("span.range"), h("span.dot"));
    const lift = evidence.lift === null ? "" : ` (${signed(evidence.lift, percent)})`;
    return h(
      "div.interval",
      h("span.name", name),
      styled(track, { low: at(low), high: at(high), middle: at(evidence.difference) }),
      h(
        "span",
        h("b", signed(evidence.difference, show), lift),
        h("span.why", `${signed(low, show)} to ${signed(high, show)}`),
      ),
    );
  }

  const axis = h("span.axis", h("span", "← worse"), h("span", `same as ${baseline}`), h("span", "better →"));
  return h(
    "div.intervals",
    h("h3", `${MEASURES[goal]}, with its 95% range`),
    measured.map(row),
    h("div.interval", h("span"), axis),
    revenue_cap &&
      h(
        "p.note",
        `Here a visitor counts for at most ${money(revenue_cap)}, so that no single order decides.`,
      ),
  );
}
