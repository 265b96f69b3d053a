// A variant's request fields in plain words.
import { titleOf } from "../lib/catalogue.js";
import { counted, joined, plain } from "../lib/format.js";
import { KINDS } from "../parts/reasons.js";

export const itemsNamed = (fields) => [
  ...Object.keys(fields.pin ?? {}),
  ...(fields.exclude ?? []).map(String),
];

export function summaryOf({ kind = "next", top }) {
  if (top === 0) return "Nothing: a hold-out";
  return `${KINDS.get(kind) ?? kind}${top ? `, ${counted(top, "article")}` : ""}`;
}

function wanted(test) {
  if (Array.isArray(test)) return joined(test.map(plain), " or ").join("");
  if (test?.constructor !== Object) return plain(test);
  if ("not" in test) return `not ${wanted(test.not)}`;
  if ("item" in test) return `the ${test.item} of the article in hand`;
  if ("user" in test) return `the visitor's ${test.user}`;
  return ["min" in test && `at least ${test.min}`, "max" in test && `at most ${test.max}`]
    .filter(Boolean)
    .join(" and ");
}

const conditions = (where) =>
  Object.entries(where ?? {})
    .map(([name, test]) => `${name} is ${wanted(test)}`)
    .join(" and ");

/** Return each control as `words`, with a function that takes it out of the fields. */
export function controlsOf(fields) {
  function each(field, words) {
    return Object.entries(fields[field] ?? {}).map(([key, value]) => ({
      words: words(key, value),
      remove() {
        if (Array.isArray(fields[field])) fields[field].splice(key, 1);
        else delete fields[field][key];
        if (!Object.keys(fields[field]).length) delete fields[field];
      },
    }));
  }

  const { fresh } = fields;
  const keepsPlaces = fresh && {
    words: `Keep ${counted(fresh.slots, "place")} for articles under ${counted(fresh.hours, "hour")} old`,
    remove: () => delete fields.fresh,
  };
  return [
    ...each("where", (name, test) => `Only where ${conditions({ [name]: test })}`),
    ...each("exclude", (_, item) => `Never ${titleOf(String(item))}`),
    ...each("pin", (item, place) => `Pin ${titleOf(item)} in place ${place}`),
    ...each("boost", (_, boost) => `Scores × ${boost?.by} where ${conditions(boost?.where)}`),
    ...each("max_per", (name, most) => `At most ${most} for each ${name}`),
    ...(keepsPlaces ? [keepsPlaces] : []),
  ];
}
