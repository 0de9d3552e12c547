// Keeps the queue and a request current. Every page works without this.
"use strict";
const live = document.getElementById("live");
const FIELDS = "textarea, input:not([type=hidden])";
let shown = live?.innerHTML;

function show(fresh) {
  document.getElementById("changed").hidden &&= fresh.dataset.version === live.dataset.version;
  shown = fresh.innerHTML;
  const focused = live.contains(document.activeElement) && document.activeElement.id;
  // The fields themselves are kept, with their text and its selection.
  for (const field of live.querySelectorAll(FIELDS)) fresh.querySelector(`#${field.id}`)?.replaceWith(field);
  live.replaceChildren(...fresh.childNodes);
  if (focused) document.getElementById(focused)?.focus();
}

async function refresh() {
  let page = null;
  let isSignedOut = false;
  try {
    const response = await fetch(location.href);
    isSignedOut = response.status === 401;
    page = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    // The notice below says so.
  }
  if (isSignedOut && !live.querySelector(FIELDS)) return location.assign(location.href);
  const fresh = page?.getElementById("live");
  document.getElementById("signed-out").hidden = !isSignedOut;
  document.getElementById("stale").hidden = Boolean(fresh) || isSignedOut;
  if (fresh && fresh.innerHTML !== shown) {
    document.title = page.title;
    document.querySelector("h1").replaceWith(page.querySelector("h1"));
    show(fresh);
  }
  setTimeout(refresh, 2000);
}

if (live) setTimeout(refresh, 2000);
