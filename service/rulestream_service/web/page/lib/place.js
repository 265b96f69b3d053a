// Every view has its own address after the #, such as #/articles?item=tent. It is never sent to a server.
export function here() {
  const [, view = "", query] = location.hash.match(/^#\/([^?]*)\??(.*)$/) ?? [];
  return { view, query: new URLSearchParams(query) };
}

export function href(view, query = {}) {
  const text = new URLSearchParams(query).toString();
  return `#/${view}${text && "?"}${text}`;
}

export function go(view, query) {
  location.hash = href(view, query);
}

/** Note what the view now shows, without drawing it again. With `step`, Back returns to what it showed. */
export function remember(query, { step = false } = {}) {
  history[step ? "pushState" : "replaceState"](null, "", href(here().view, query));
}

export const onMove = (action) => addEventListener("hashchange", action);
