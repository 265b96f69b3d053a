// Results: the report, with the verdict in words.
import { get } from "../lib/api.js";
import { lookUp } from "../lib/catalogue.js";
import { h, withCode } from "../lib/dom.js";
import { counted, day, money, percent, sum, whole } from "../lib/format.js";
import { href, remember } from "../lib/place.js";
import { articleLink } from "../parts/article.js";
import { card, empty, heading, table, tabs, tag } from "../parts/frame.js";
import { live } from "../parts/live.js";
import { intervals } from "./intervals.js";

const PERIODS = [
  ["", "All time"],
  ["30", "30 days"],
  ["7", "7 days"],
  ["1", "Today"],
];
const SHOWN_ITEMS = 5;
const COLUMNS = [
  ["#Visitors", (one) => whole(one.visitors)],
  ["#Lists", (one) => whole(one.lists)],
  ["#Clicks", (one) => whole(one.clicks)],
  ["#Click rate", (one) => percent(one.click_through)],
  ["#Orders", (one) => whole(one.orders)],
  ["#Revenue", (one) => money(one.revenue)],
  ["#Refunded", (one) => money(one.refunded)],
  ["#Per visitor", (one) => money(one.revenue_per_visitor)],
  ["#After a click", (one) => money(one.revenue_after_click)],
];

const figures = (first, rows) =>
  table(
    [first, ...COLUMNS.map(([name]) => name)],
    rows.map(([label, one]) => [label, ...COLUMNS.map(([, show]) => show(one))]),
  );

const visitorsOf = (report) => sum(Object.values(report.variants).map((variant) => variant.visitors));

function topItems(variants, field, title, unit) {
  const row = ({ item, count }) => h("li", articleLink(item, counted(count, unit)));
  const columns = variants
    .filter(([, one]) => one[field].length)
    .map(([name, one]) => h("div", h("h3", name), h("ul.rows", one[field].slice(0, SHOWN_ITEMS).map(row))));
  return columns.length > 0 && h("details", h("summary", title), h("div.columns", columns));
}

function details(variants) {
  const days = variants.flatMap(([name, { days }]) =>
    days.map((one) => [`${day(`${one.day}T12:00`)} · ${name}`, one]),
  );
  days.sort(([, a], [, b]) => b.day.localeCompare(a.day));
  return [
    topItems(variants, "most_recommended", "Most recommended", "list"),
    topItems(variants, "most_clicked", "Most clicked", "click"),
    days.length > 0 && h("details", h("summary", "Day by day"), figures("Day", days)),
  ];
}

function comparison(report) {
  const variants = Object.entries(report.variants);
  const label = (name) => h("span.name", name, name === report.winner && tag("winner", "good"));
  return [
    h(`p.banner.verdict.${report.winner ? "good" : "accent"}`, report.verdict),
    report.warnings.map((warning) => h("p.banner.verdict.warm", withCode(warning))),
    intervals(report),
    figures(
      "Variant",
      variants.map(([name, one]) => [label(name), one]),
    ),
    details(variants),
  ];
}

function placementCard([name, report]) {
  const tools = h("a", { href: href("shelves", { placement: name }) }, "Edit the shelf");
  const earlier = (one) =>
    h("details", h("summary", `Earlier: ${day(one.since)} to ${day(one.until)}`), comparison(one));
  return card(
    { title: name, note: `Since ${day(report.since)}`, tools },
    comparison(report),
    report.earlier.map(earlier),
  );
}

export function results(query) {
  const only = query.get("placement");

  async function load() {
    const all = Object.entries(
      await get("report", query.get("days") ? { days: query.get("days") } : undefined),
    );
    const reports = all.filter(([name]) => !only || name === only);
    const variants = reports
      .flatMap(([, report]) => [report, ...report.earlier])
      .flatMap((one) => Object.values(one.variants));
    const counts = variants.flatMap((one) => [...one.most_recommended, ...one.most_clicked]);
    await lookUp(counts.map(({ item }) => item));
    return reports.sort(([, a], [, b]) => visitorsOf(b) - visitorsOf(a));
  }

  function choose(days) {
    if (days) query.set("days", days);
    else query.delete("days");
    remember(query, { step: true });
    shown.reload();
  }

  const none = () =>
    card(
      { title: "No results yet" },
      empty("They come from ", h("a", { href: href("shelves") }, "shelves"), " that your site asks for."),
    );
  const shown = live(load, (reports) => (reports.length ? reports.map(placementCard) : none()));
  shown.classList.add("stack");
  const note =
    "Orders and revenue are all those of a variant's visitors since their first list, less refunds.";
  return [heading("Results", note, tabs(PERIODS, query.get("days") ?? "", choose)), shown];
}
