// One article: its facts, its shelves and its rules.
import { find } from "../lib/api.js";
import { isInHeading, learn, namedList, pictureAddress, pictureOf, titleOf } from "../lib/catalogue.js";
import { h } from "../lib/dom.js";
import { moment, plain, whole } from "../lib/format.js";
import { href, remember } from "../lib/place.js";
import { hideButton, idAndPrice, thumb } from "../parts/article.js";
import { card, empty, facts, heading, tabs, tag } from "../parts/frame.js";
import { graph } from "../parts/graph.js";
import { rankedList } from "../parts/list.js";
import { live } from "../parts/live.js";
import { KINDS } from "../parts/reasons.js";
import { lookUpRules, ruleTable } from "../parts/rules.js";

const SHELVES = ["next", "together", "similar"];
const SHOWN_RULES = 20;
const COUNTS = {
  sessions: "Visits",
  orders: "Orders",
  buyers: "Buyers",
  rebuyers: "Bought it again",
  likes: "Liked or bought",
  dislikes: "Disliked",
};

/** Leave out those that this site has none of, or that only repeat the buyers. */
function countsShown(counts) {
  const saysNothing = (name) => !counts[name] || (name === "likes" && counts.likes <= counts.buyers);
  const shown = Object.entries(COUNTS).filter(([name]) => name === "sessions" || !saysNothing(name));
  return facts(shown.map(([name, words]) => [words, whole(counts[name])]));
}

function availability({ available, expires }) {
  if (available) return tag(expires ? `available until ${moment(expires)}` : "available", "good");
  return tag(expires ? `expired on ${moment(expires)}` : "hidden", "warm");
}

function summary(found, reload) {
  const { item, attributes, counts } = found;
  const name = h(
    "div",
    h("h1", { tabIndex: -1 }, titleOf(item)),
    h("p.note", idAndPrice(item), availability(found)),
  );
  const shown = Object.entries(attributes).filter(([name, value]) => !isInHeading(item, name, value));
  const totals = h("div.counts", countsShown(counts));
  const expired = !found.available && found.expires;
  return h(
    "section.card.summary",
    h("div.title", thumb(item), name, totals, !expired && hideButton(item, reload, ".plain")),
    shown.length > 0 && facts(shown.map(([name, value]) => [name, plain(value)])),
    pictureAddress(item) &&
      !pictureOf(item) &&
      h("p.note", "To see its picture, add its host to --picture-hosts."),
  );
}

function shelves(item, query) {
  let kind = SHELVES.includes(query.get("shelf")) ? query.get("shelf") : SHELVES[0];
  const list = live(
    async () => (await namedList({ items: [item], kind, top: 8 })).items,
    (items) => rankedList({ items }, { inHand: item }),
  );

  function choose(chosen) {
    kind = chosen;
    remember({ item, shelf: kind });
    list.reload();
  }

  const tools = tabs(
    SHELVES.map((name) => [name, KINDS.get(name)]),
    kind,
    choose,
  );
  return [card({ id: "list", title: "Its shelves", tools }, list), list];
}

export function article(query) {
  const item = query.get("item");
  const [shelfCard, list] = shelves(item, query);

  async function load() {
    const found = await find("items", { item });
    if (!found) return null;
    found.rules = found.rules.slice(0, SHOWN_RULES);
    learn([found]);
    await lookUpRules(found.rules);
    return found;
  }

  function draw(found) {
    if (!found) return heading("No such article", "It has no item event, and too few visitors have met it.");
    const { rules } = found;
    const none = () => empty("No visitor has met this article together with another.");
    const around = {
      id: "graph",
      title: "What goes with it",
      note: "The share of its visitors who also met each.",
    };
    return [
      summary(found, reload),
      h("div.columns.wide-left", shelfCard, card(around, rules.length ? graph(item, rules) : none())),
      card(
        {
          id: "rules",
          title: "Its rules",
          note: "Block one, and those who meet this article are not shown that one.",
        },
        rules.length ? ruleTable(rules, reload, { withBody: false }) : none(),
      ),
    ];
  }

  function reload() {
    page.reload();
    list.reload();
  }

  const page = live(load, draw);
  page.classList.add("stack");
  return [h("a.back", { href: href("articles") }, "← All articles"), page];
}
