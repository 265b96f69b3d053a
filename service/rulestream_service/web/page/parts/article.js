// An article, wherever one appears.
import { isHidden, pictureOf, priceOf, titleOf } from "../lib/catalogue.js";
import { h, styled } from "../lib/dom.js";
import { href } from "../lib/place.js";
import { change, changeButton } from "./changing.js";
import { tag } from "./frame.js";

export const pageOf = (item) => href("articles", { item });
export const nameLink = (item) => h("a.named", { href: pageOf(item) }, titleOf(item));

/** Its picture, or else its initials on a colour of its own. */
export function thumb(item) {
  const words = titleOf(item).match(/\p{L}+/gu) ?? [item];
  const initials = words
    .slice(0, 2)
    .map((word) => [...word][0].toUpperCase())
    .join("");
  const hue = [...item].reduce((hash, letter) => (hash * 31 + 47 * letter.codePointAt(0)) % 360, 7);
  const made = styled(h("span.thumb", { ariaHidden: true }, initials), { hue });
  const src = pictureOf(item);
  if (src)
    made.append(h("img", { loading: "lazy", alt: "", src, onerror: (event) => event.target.remove() }));
  return made;
}

export const idAndPrice = (item) =>
  [titleOf(item) !== item && item, priceOf(item)].filter(Boolean).join(" · ");

/** Its picture and name, above `detail`. */
export function articleLine(item, detail = idAndPrice(item)) {
  const name = h("span.name", titleOf(item), isHidden(item) && tag("hidden", "warm"));
  return h("span.article", thumb(item), h("span", name, h("span.why", detail)));
}

export const articleLink = (item, detail) => h("a.row", { href: pageOf(item) }, articleLine(item, detail));

export function hideButton(item, reload, selector = ".plain.small") {
  const available = isHidden(item);
  const done = `${titleOf(item)} ${available ? "may be recommended again" : "is now hidden from every list"}.`;
  const action = () => change({ type: "item", item, available }, done, reload);
  return changeButton(selector, action, available ? "Show again" : "Hide");
}
