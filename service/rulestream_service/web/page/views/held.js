// What is held on a visitor.
import { titleOf } from "../lib/catalogue.js";
import { h } from "../lib/dom.js";
import { counted, day, moment, money, plain, sum, whole } from "../lib/format.js";
import { pageOf, thumb } from "../parts/article.js";
import { card, facts } from "../parts/frame.js";

const SHOWN = 5; // articles of one visit or order; the export has them all
const SHOWN_ORDERS = 3;

const latest = (list, count = SHOWN) => list.slice(-count).reverse();
const typedRatings = ({ ratings }) => ratings.filter((rating) => rating.explicit);
const byTimes = ({ purchases }) => purchases.toSorted((a, b) => a.times - b.times);
const isPurchase = (click) => click.action === "purchase";
const itemsOf = (entries) => entries.map((entry) => entry.item);

export const itemsHeld = (visitor) => [
  ...visitor.sessions.flatMap((session) => itemsOf(latest(session.clicks))),
  ...latest(visitor.orders, SHOWN_ORDERS).flatMap((order) => latest(order.items)),
  ...itemsOf(latest(byTimes(visitor))),
  ...itemsOf(latest(typedRatings(visitor))),
];

function chips(items, label = () => "") {
  const chip = (item) =>
    h("a.chip", { href: pageOf(item) }, thumb(item), h("span", label(item), titleOf(item)));
  const more = items.length > SHOWN && h("span.note", `and ${whole(items.length - SHOWN)} more`);
  return h("div.chips", latest(items).map(chip), more);
}

const group = (words, items) => h("div.visit", h("p.note", words), chips(items));

function doneIn(clicks) {
  const bought = clicks.filter(isPurchase).length;
  const others = clicks.length - bought;
  const parts = [others && counted(others, "click"), bought && `${counted(bought, "article")} bought`];
  return parts.filter(Boolean).join(", ");
}

export function totals(visitor) {
  const { sessions, purchases, orders } = visitor;
  const clicks = sessions.flatMap((session) => session.clicks).filter((click) => !isPurchase(click));
  const counts = [
    ["Visits kept", whole(sessions.length)],
    ["Clicks in them", whole(clicks.length)],
    ["Articles bought", whole(purchases.length)],
    ["Ratings", whole(typedRatings(visitor).length)],
    orders.length && ["Spent", money(sum(orders.map((order) => order.value - order.refunded)))],
    sessions.length && ["Last seen", day(sessions.at(-1).last)],
  ];
  return h("div.counts", facts(counts.filter(Boolean)));
}

export function held(visitor) {
  const { sessions, orders, profile, variants } = visitor;
  const rated = new Map(typedRatings(visitor).map(({ item, rating }) => [item, rating]));
  const bought = new Map(byTimes(visitor).map(({ item, times }) => [item, times]));
  const visit = ({ last, clicks }) => group(`${moment(last)} · ${doneIn(clicks)}`, itemsOf(clicks));
  const order = ({ time, items, value, refunded }) =>
    group(`${moment(time)} · ${money(value)}${refunded ? ` · ${money(refunded)} refunded` : ""}`, items);
  const about = Object.entries(profile).map(([name, value]) => [name, plain(value)]);
  return [
    about.length > 0 && card({ title: "Profile" }, facts(about)),
    variants.length > 0 &&
      card(
        { title: "Their variant of each shelf" },
        facts(variants.map((one) => [one.placement, one.variant])),
      ),
    sessions.length > 0 && card({ id: "visits", title: "Visits" }, latest(sessions).map(visit)),
    bought.size > 0 &&
      card(
        { title: "Bought most often" },
        h(
          "div.visit",
          chips([...bought.keys()], (item) => `${bought.get(item)} × `),
        ),
      ),
    orders.length > 0 && card({ title: "Latest orders" }, latest(orders, SHOWN_ORDERS).map(order)),
    rated.size > 0 &&
      card(
        { title: "Ratings" },
        h(
          "div.visit",
          chips([...rated.keys()], (item) => `${rated.get(item)} · `),
        ),
      ),
  ];
}
