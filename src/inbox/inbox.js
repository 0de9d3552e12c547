// Keeps the queue current. Every page works without this.
"use strict";
const live = document.getElementById("live");

async function refresh() {
  let fresh = null;
  try {
    const response = await fetch(location.href);
    if (response.status === 401) return location.reload();
    fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("live");
  } catch {
    // The notice below says so.
  }
  document.getElementById("stale").hidden = fresh !== null;
  if (fresh && fresh.innerHTML !== live.innerHTML) {
    const focused = live.contains(document.activeElement) && document.activeElement.id;
    live.replaceChildren(...fresh.childNodes);
    if (focused) document.getElementById(focused)?.focus();
  }
  setTimeout(refresh, 2000);
}

if (live) setTimeout(refresh, 2000);
