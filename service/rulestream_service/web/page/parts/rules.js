// Rules as a table, and the button that blocks one.
import { lookUp } from "../lib/catalogue.js";
import { h } from "../lib/dom.js";
import { percent, whole } from "../lib/format.js";
import { articleLink } from "./article.js";
import { change, changeButton } from "./changing.js";
import { bar, table } from "./frame.js";

export const lookUpRules = (rules) => lookUp(rules.flatMap((rule) => [...rule.if, rule.then]));

export function blockButton(rule, reload) {
  const event = { type: "rule", items: rule.if, item: rule.then, available: Boolean(rule.blocked) };
  const done = rule.blocked ? "The rule is in use again." : "The rule is blocked.";
  return changeButton(".plain.small", () => change(event, done, reload), rule.blocked ? "Unblock" : "Block");
}

export const share = (confidence) => h("span.share", percent(confidence), bar(confidence));

/** Without `withBody`, the rules all start from one article, which is not repeated. */
export function ruleTable(rules, reload, { withBody = true } = {}) {
  const columns = ["Those who met", "Also met", "#Share of them", "#Times", ""];
  const rows = rules.map((rule) => [
    rule.if.map((item) => articleLink(item)),
    h(rule.blocked ? "div.blocked" : "div", articleLink(rule.then)),
    share(rule.confidence),
    whole(rule.support),
    blockButton(rule, reload),
  ]);
  const from = withBody ? 0 : 1;
  return table(
    columns.slice(from),
    rows.map((row) => row.slice(from)),
  );
}
