// Rules: what has been mined, in plain words.
import { get } from "../lib/api.js";
import { lookUp } from "../lib/catalogue.js";
import { h } from "../lib/dom.js";
import { counted, joined, moment, whole } from "../lib/format.js";
import { remember } from "../lib/place.js";
import { articleLink, nameLink } from "../parts/article.js";
import { card, empty, heading, table, tabs } from "../parts/frame.js";
import { live } from "../parts/live.js";
import { conditions } from "../parts/reasons.js";
import { blockButton, lookUpRules, ruleTable, share } from "../parts/rules.js";

const isClassRule = (rule) => ["like", "dislike"].includes(rule.then);

function classRule(rule) {
  return h(
    "span",
    "Where ",
    conditions(rule.if),
    ", the article is ",
    h("b", rule.then === "like" ? "liked" : "passed over"),
  );
}

function pairs(rules, reload) {
  const note =
    "The strongest rules of the busiest articles. Block one, and those who meet the first are not shown the second.";
  const content = rules.length
    ? ruleTable(rules, reload)
    : empty("None yet. They come from visits with two or more articles.");
  return card({ title: "From one article to another", note }, content);
}

function families(found, reload) {
  if (!found.length)
    return card({ title: "Rule families" }, empty("None yet. They come from visits that have ended."));
  function row(rule) {
    const words = h(
      rule.blocked ? "s" : "span",
      "Visits with ",
      joined(rule.if.map(nameLink)),
      " also have ",
      nameLink(rule.then),
    );
    return [words, share(rule.confidence), whole(rule.support), blockButton(rule, reload)];
  }

  const family = ({ leaders, support, rules }) =>
    card(
      {
        title: `Led by ${counted(leaders.length, "article")} that were together in ${counted(support, "recent visit")}`,
      },
      h(
        "div.leaders",
        leaders.map((item) => articleLink(item)),
      ),
      table(["Rule", "#Holds for", "#Visits", ""], rules.map(row)),
    );
  return h("div.stack", found.map(family));
}

function classes(rules, reload) {
  const note =
    "What is liked or bought, by the attributes of articles and visitors. These need no click on the article.";
  const rows = rules.map((rule) => [
    classRule(rule),
    share(rule.confidence),
    whole(rule.support),
    blockButton(rule, reload),
  ]);
  const none = empty(
    "None yet. They need articles with attributes, and either ratings, or purchases by visitors with a profile.",
  );
  return card(
    { title: "Class rules", note },
    rules.length ? table(["Rule", "#Holds for", "#Cases", ""], rows) : none,
  );
}

function blocked(rules, reload) {
  const between = (rule) =>
    h("span", "Those who meet ", joined(rule.if.map(nameLink)), " are not shown ", nameLink(rule.then));
  const rows = rules.map((rule) => [
    isClassRule(rule) ? classRule(rule) : between(rule),
    moment(rule.time),
    blockButton({ ...rule, blocked: true }, reload),
  ]);
  return card(
    { title: "Blocked rules" },
    rules.length ? table(["Rule", "#Since", ""], rows) : empty("No rule is blocked."),
  );
}

const KINDS = new Map([
  ["pairs", ["Pairs", pairs]],
  ["families", ["Families", families]],
  ["classes", ["Class rules", classes]],
  ["blocked", ["Blocked", blocked]],
]);

export function rules(query) {
  let kind = KINDS.has(query.get("kind")) ? query.get("kind") : "pairs";

  async function load() {
    const asked = kind;
    const found = (await get("rules", { kind: asked }))[asked];
    if (asked !== "classes") await lookUpRules(found.flatMap((one) => one.rules ?? one));
    if (asked === "families") await lookUp(found.flatMap((family) => family.leaders));
    return [asked, found];
  }

  function choose(chosen) {
    kind = chosen;
    remember({ kind }, { step: true });
    shown.reload();
  }

  const shown = live(load, ([asked, found]) => KINDS.get(asked)[1](found, shown.reload));
  const choices = tabs(
    [...KINDS].map(([name, [text]]) => [name, text]),
    kind,
    choose,
  );
  return [heading("Rules", "What has been learned, as it stands now.", choices), shown];
}
