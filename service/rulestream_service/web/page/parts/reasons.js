// Reasons in plain words.
import { titleOf } from "../lib/catalogue.js";
import { h } from "../lib/dom.js";
import { counted, joined, percent, spaced, whole } from "../lib/format.js";

export const KINDS = new Map([
  ["next", "Wanted next"],
  ["together", "Bought together"],
  ["similar", "Similar"],
  ["buy_again", "Buy again"],
  ["best_sellers", "Best sellers"],
  ["trending", "Trending"],
  ["new", "New"],
  ["recent", "Recently viewed"],
]);

const OFTEN = { support: 5, confidence: 0.1 };

const names = ({ if: body, inHand }) =>
  joined(body.map((item) => (item === inHand ? "this article" : h("b", titleOf(item)))));
const figures = ({ support, confidence }, unit) => [
  " ",
  h("span.evidence", `· ${counted(support, unit)}, ${percent(confidence)}`),
];

/** It says "often" only of a rule that has held often. */
function howOften({ support, confidence }) {
  if (support === 1) return "Once";
  return support >= OFTEN.support && confidence >= OFTEN.confidence ? "Often" : "Sometimes";
}

const byRule = (words, unit) => (because) => [
  `${howOften(because)} ${words} `,
  names(because),
  figures(because, unit),
];
const wentWith = byRule("seen with", "visit");
const likedWith = byRule("liked with", "user");

/** Such as "genre=Comedy", "title~tent", "price=40..60" or "20<user.age<=30". */
function condition(text) {
  const subject = (name) =>
    name.startsWith("user.") ? `the visitor's ${spaced(name.slice(5))}` : spaced(name);
  const [, low, name, high] = text.match(/^(?:(-?[\d.e+-]+)<)?([^=]+)<=(-?[\d.e+-]+)$/) ?? [];
  if (name) return `${subject(name)} is ${low ? `above ${low} and ` : ""}up to ${high}`;
  const [, attribute, sign, value] = text.match(/^(.+?)([=>~])(.*)$/s) ?? [];
  if (!attribute) return text;
  if (sign === "~") return `${subject(attribute)} has “${value}”`;
  return `${subject(attribute)} is ${sign === ">" ? "above " : ""}${value.replace(/^([\d.]+)\.\.([\d.]+)$/, "$1 to $2")}`;
}

export const conditions = (body) => joined(body.map((text) => h("b", condition(text))));

function byAttributes(because) {
  const [from, to] = because.if.map((text) => h("b", condition(text)));
  return ["Visitors go from where ", from, " to where ", to, figures(because, "time")];
}

// By `because.source`: its tag, and its words.
const SOURCES = new Map(
  Object.entries({
    sequence: [
      "comes next",
      (because) => byRule(because.support > 1 ? "comes after" : "came after", "visit")(because),
    ],
    session: ["same visit", wentWith],
    second_hop: ["a step on", wentWith],
    families: ["rule family", wentWith],
    apriori: ["rule family", wentWith],
    together: ["same order", byRule("bought with", "order")],
    best_sellers: ["best seller", (because) => `In ${counted(because.support, "order")} lately`],
    buy_again: ["buy again", (because) => `In ${whole(because.support)} of their own orders`],
    history: ["buy again", (because) => ["Those who buy it, buy it again", figures(because, "buyer")]],
    revisit: ["again", (because) => ["Visitors come back to it", figures(because, "visit")]],
    likes: ["liked too", likedWith],
    asarm: ["their taste", likedWith],
    neighbours: ["like minds", likedWith],
    similar_items: ["rated alike", likedWith],
    links: ["linked", likedWith],
    classifier: [
      "class rule",
      (because) => ["Liked where ", conditions(because.if), figures(because, "case")],
    ],
    similar: [
      "alike",
      (because) => ["Is like ", names(because), ` · ${counted(because.support, "trait")} in common`],
    ],
    attribute_rule: ["attributes", byAttributes],
    variant: [
      "a variant",
      (because) => ["Another variant of it goes with ", names(because), figures(because, "time")],
    ],
    trending: ["trending", () => "Popular just now"],
    new: ["new", () => "New here"],
    pinned: ["pinned", () => "Pinned here"],
    recent: ["recent", () => "They looked at it lately"],
    candidate: ["asked for", () => "Named in the request"],
  }),
);

export const sourceName = (source) => SOURCES.get(source)?.[0] ?? spaced(source);

/** On an article's own page, give it as `inHand`, so that its name is not repeated. */
export function reason(because, inHand) {
  const words = SOURCES.get(because.source)?.[1];
  return words ? words({ ...because, inHand }) : sourceName(because.source);
}
