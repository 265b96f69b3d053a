// What the page knows of articles: their names, prices and pictures.
import { post, recommend } from "./api.js";
import { cluster } from "./cluster.js";
import { money } from "./format.js";

const FRESH_MS = 30_000;
const AT_ONCE = 200;
const known = new Map();

/** `Unit Price`, `unit_price` and `unitPrice` are one name. */
const plainName = (name) => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
// The server searches the same titles, in model/search.py.
const TITLES = ["title", "name", "productname", "producttitle", "itemname", "description"];
const PRICES = ["price", "unitprice", "regularprice", "variantprice"];
const PICTURES = ["image", "images", "imagelink", "imageurl", "imagesrc", "picture"];

export function learn(articles) {
  for (const article of articles) known.set(article.item, { ...article, at: Date.now() });
}

/** Make sure that these articles can be shown by name. */
export async function lookUp(ids) {
  const wanted = [...new Set(ids)].filter((id) => !(known.get(id)?.at > Date.now() - FRESH_MS));
  for (let n = 0; n < wanted.length; n += AT_ONCE) {
    learn((await post("items/lookup", wanted.slice(n, n + AT_ONCE))).items);
  }
}

/** Ask for a list, and look up every article that it names. */
export async function namedList(request) {
  const answer = await recommend(request);
  await lookUp(answer.items.flatMap((entry) => [entry.item, ...(entry.because?.if ?? [])]));
  return answer;
}

function attribute(id, names) {
  const attributes = Object.entries(known.get(id)?.attributes ?? {});
  const byPlainName = new Map(attributes.map(([name, value]) => [plainName(name), value]));
  const values = names.map((name) => [byPlainName.get(name)].flat()[0]);
  return values.find((value) => typeof value === "number" || (typeof value === "string" && value.trim()));
}

export const titleOf = (id) => String(attribute(id, TITLES) ?? id);

/** Whether this attribute already appears as the article's name or price. */
export function isInHeading(id, name, value) {
  const isPrice = PRICES.includes(plainName(name)) && value === attribute(id, PRICES);
  return isPrice || value === titleOf(id) || plainName(name) === "currency";
}

export const isHidden = (id) => known.get(id)?.available === false;

export function priceOf(id) {
  const price = attribute(id, PRICES);
  if (typeof price !== "number") return price;
  const currency = attribute(id, ["currency"]);
  return /^[A-Za-z]{3}$/.test(currency)
    ? price.toLocaleString("en", { style: "currency", currency })
    : money(price);
}

export const pictureAddress = (id) => attribute(id, PICTURES);

/** Return the picture's address, if the operator allows its host. The page's policy enforces the same. */
export function pictureOf(id) {
  const address = pictureAddress(id);
  if (!/^https?:\/\//.test(address) || !URL.canParse(address)) return undefined;
  const { host } = new URL(address);
  const allows = (allowed) => (allowed.startsWith("*.") ? host.endsWith(allowed.slice(1)) : host === allowed);
  return cluster.latest.picture_hosts.some(allows) ? address : undefined;
}
