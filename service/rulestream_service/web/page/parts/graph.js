// An article in the middle, and the articles that its rules lead to around it.
import { titleOf } from "../lib/catalogue.js";
import { h, styled, svg } from "../lib/dom.js";
import { percent } from "../lib/format.js";
import { pageOf, thumb } from "./article.js";

const MOST = 8;
const CENTRE = { x: 50, y: 50 }; // in per cent of the box

function node(item, { x, y }, ...more) {
  const made = h(
    y < CENTRE.y - 1 ? "a.node.upper" : "a.node",
    { href: pageOf(item), title: titleOf(item) },
    thumb(item),
    more,
  );
  return styled(made, { x: `${x}%`, y: `${y}%` });
}

export function graph(item, allRules) {
  const rules = allRules.filter((rule) => !rule.blocked).slice(0, MOST);
  const strongest = Math.max(...rules.map((rule) => rule.confidence)) || 1;
  const places = rules.map((_, n) => {
    const angle = (2 * Math.PI * n) / rules.length;
    return { x: CENTRE.x + 38 * Math.sin(angle), y: CENTRE.y - 35 * Math.cos(angle) };
  });
  const edges = places.map(({ x, y }, n) => {
    const width = 1 + (6 * rules[n].confidence) / strongest;
    return svg("line", { x1: CENTRE.x, y1: CENTRE.y, x2: x, y2: y, "stroke-width": width });
  });
  const shares = places.map(({ x, y }, n) => {
    const middle = { x: `${(x + CENTRE.x) / 2}%`, y: `${(y + CENTRE.y) / 2}%` };
    return styled(h("span.edge", percent(rules[n].confidence)), middle);
  });
  return h(
    "div.graph",
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true }, edges),
    rules.map((rule, n) => node(rule.then, places[n], h("span.caption", titleOf(rule.then)))),
    shares,
    Object.assign(node(item, CENTRE), { className: "node centre" }),
  );
}
