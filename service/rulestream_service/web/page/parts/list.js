// A ranked list, with each entry's reason.
import { priceOf } from "../lib/catalogue.js";
import { button, h } from "../lib/dom.js";
import { articleLine, pageOf } from "./article.js";
import { bar, empty, tag } from "./frame.js";
import { reason, sourceName } from "./reasons.js";

/** Each row leads to its article's page, or calls `onPick` if that is given. */
export function rankedList(
  { items, degraded },
  { onPick, inHand, nothing = "There is nothing to show yet." } = {},
) {
  if (!items.length) return empty(nothing);
  const best = Math.max(...items.map((entry) => entry.score)) || 1;

  function row({ item, score, because }) {
    const parts = [
      articleLine(item, because && reason(because, inHand)),
      h("span.price", priceOf(item)),
      h("span.source", because && tag(sourceName(because.source), "accent")),
      Object.assign(bar(score / best), { title: `score ${score}` }),
    ];
    return h(
      "li",
      onPick ? button(".row", () => onPick(item), parts) : h("a.row", { href: pageOf(item) }, parts),
    );
  }

  const warning =
    degraded && h("p.problem", "This visitor's worker did not reply, so the list is not personal.");
  return [warning, h("ol.ranked", items.map(row))];
}
