// Keeps the queue and a request current, and what was typed safe. Every page works without this.
"use strict";
const live = document.getElementById("live");
const form = document.getElementById("decide");
const byId = (id) => document.getElementById(id);
const TIMES = new Intl.DateTimeFormat(undefined, {
  day: "numeric", month: "short", year: "numeric", hour: "numeric", minute: "2-digit", timeZoneName: "short",
});
const DRAFT = `draft ${location.pathname}`;
// A second click must not land on a button that was not there for the first.
const GUARD_MILLISECONDS = 700;

function showLocalTimes(root) {
  for (const time of root.querySelectorAll("time[datetime]")) time.textContent = TIMES.format(new Date(time.dateTime));
}

// Changes only what differs, so that the focus, the scroll position and what is unfolded all stay.
function update(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.tagName === "FORM") return;
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const isTwin = (one, other) => one.nodeName === other.nodeName && (one.id ?? "") === (other.id ?? "");
  const isKept = (node) => node === form || node.id === "unsent";
  let place = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    let twin = place;
    while (twin && !isTwin(twin, child)) twin = child.id || isKept(twin) ? twin.nextSibling : null;
    if (!twin) {
      // Buttons appear only on a page that the visitor has opened anew.
      if (child.id === "decide") continue;
      while (place && isKept(place)) place = place.nextSibling;
      old.insertBefore(child, place);
      continue;
    }
    while (place !== twin) place = removed(place);
    update(twin, child);
    place = twin.nextSibling;
  }
  while (place) place = removed(place);

  function removed(node) {
    const next = node.nextSibling;
    if (!isKept(node)) node.remove();
    return next;
  }
}

function show(fresh) {
  const offered = fresh.querySelector("#decide");
  if (fresh.dataset.version !== live.dataset.version) {
    byId("changed").hidden = false;
    byId("changed").firstChild.textContent = fresh.dataset.news;
  }
  if (form && offered?.dataset.offer === form.dataset.offer && !form.dataset.isOver) {
    form.elements.version.value = offered.elements.version.value;
  } else if (form) {
    form.dataset.isOver = true;
    for (const button of form.querySelectorAll("button")) button.disabled = true;
  }
  showLocalTimes(fresh);
  update(live, fresh);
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
  if (isSignedOut && !form) return location.reload();
  const fresh = page?.getElementById("live");
  byId("signed-out").hidden = !isSignedOut;
  byId("stale").hidden = Boolean(fresh) || isSignedOut;
  if (fresh) {
    document.title = page.title;
    update(document.querySelector("h1"), page.querySelector("h1"));
    show(fresh);
  }
  setTimeout(refresh, 2000);
}

// As the server reads it. NaN for what it would refuse.
function typedAmount(field, money) {
  const symbol = money.formatToParts(0).find((part) => part.type === "currency")?.value ?? "";
  const bare = field.value.toUpperCase().replace(field.dataset.currency, "").replace(symbol, "").trim();
  const digits = /,\d{0,2}$/.test(bare) ? bare.replace(",", ".") : /,\d{3}\./.test(bare) ? bare.replaceAll(",", "") : bare;
  const decimals = digits.split(".")[1]?.length ?? 0;
  return /^[\d.]+$/.test(digits) && decimals <= money.resolvedOptions().maximumFractionDigits ? Number(digits) : NaN;
}

function watchAmount(field, button) {
  const { currency, most } = field.dataset;
  const money = new Intl.NumberFormat("en-US", currency ? { style: "currency", currency } : { maximumFractionDigits: 9 });
  const [whole, wasOff] = [button.textContent, button.disabled];
  return () => {
    const amount = typedAmount(field, money);
    const isValid = amount > 0 && amount <= Number(most);
    button.textContent = !field.value.trim() ? whole : isValid ? `Approve ${money.format(amount)}` : "Approve";
    // Someone who has approved already may still lower the amount.
    if (wasOff && !form.dataset.isOver) button.disabled = !(isValid && amount < Number(most));
  };
}

function keepDraft() {
  const fields = [form.elements.note, form.elements.amount].filter(Boolean);
  const showAmount = form.elements.amount ? watchAmount(form.elements.amount, form.querySelector("[value=approve]")) : () => {};
  const restore = () => {
    const draft = JSON.parse(sessionStorage.getItem(DRAFT) ?? "{}");
    for (const field of fields) field.value = field.defaultValue || draft[field.name] || field.value;
    showAmount();
  };
  restore();
  addEventListener("pageshow", () => setTimeout(showAmount));
  form.addEventListener("input", () => {
    sessionStorage.setItem(DRAFT, JSON.stringify(Object.fromEntries(fields.map((field) => [field.name, field.value]))));
    showAmount();
  });
  form.addEventListener("submit", (event) => {
    if (navigator.onLine) return;
    event.preventDefault();
    byId("stale").hidden = false;
  });
  if (!byId("recorded") && !document.querySelector("[role=alert]")) return;
  form.classList.add("guarded");
  setTimeout(() => form.classList.remove("guarded"), GUARD_MILLISECONDS);
}

showLocalTimes(document);
if (byId("recorded")) sessionStorage.removeItem(DRAFT);
if (form) keepDraft();
if (live) setTimeout(refresh, 2000);
