// Keeps a page up to date, and never lets one request's or grant's button take the place of another's.
// Every page also works without this script.

const REFRESH_MS = 3000;
const GUARD_MS = 1000;
const PATIENCE_MS = 20000;
const DECISIONS = "[data-keep] form, #together form";
// A decided request can still change: its grant may end, or its command may never run.
const UNSETTLED = ".approval:is(:not(.settled), .sending, :has([data-may-change]))";
const connection = document.querySelector("#connection");
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
let timer;
let round = 0;

// Loading

class LoggedOut extends Error {}

async function load(url, options) {
  const response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS), ...options });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (page.querySelector(".login")) throw new LoggedOut("You are logged out. Reload the page to log in.");
  prove(proofIn(page));
  const { ok, status } = response;
  return { page, ok, status, url: response.url, failure: page.querySelector("#failure")?.textContent };
}

function proofIn(page) {
  return page.querySelector("[name=proof]")?.value;
}

// A login in another tab changes what the forms must carry.
function prove(proof) {
  if (proof) for (const field of all("[name=proof]")) field.value = proof;
}

function explain(error) {
  return error.name === "Error" && error.message ? error.message : "Tareas cannot be reached.";
}

// Keeping buttons where they were read

// Where buttons have been since the reader last scrolled, and the forms that have come to lie there.
let vacated = [];
const intruders = new Set();
let scrolledTo = scrollY;

// A button that has just appeared, moved or changed ignores taps for a moment: they were meant for something else.
function guard(form) {
  const buttons = all("button", form);
  for (const button of buttons) button.setAttribute("aria-disabled", "true");
  clearTimeout(form.guardTimer);
  form.guardTimer = setTimeout(() => buttons.forEach((button) => button.removeAttribute("aria-disabled")), GUARD_MS);
}

function placeOf(form) {
  const { left, top, bottom } = form.getBoundingClientRect();
  const buttons = form.matches(DECISIONS) ? all("button:not(.unseen, details:not([open]) *)", form) : [];
  const boxes = buttons.map((button) => button.getBoundingClientRect());
  return { action: form.action, left, top, boxes, inSight: bottom > 0 && top < innerHeight };
}

function overlap(one, other) {
  const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  return one.boxes.some((a) => other.boxes.some((b) => meet(a, b)));
}

function guarded(change) {
  const places = () => new Map(all("form[data-guard]").map((form) => [form, placeOf(form)]));
  const same = (a, b) => a && b && a.action === b.action && Math.hypot(a.left - b.left, a.top - b.top) < 1;
  const before = places();
  // A request that arrives at the top of the Overview must not be scrolled out of sight.
  const row = scrollY || !document.querySelector("#approvals") ? document.querySelector("[data-still] li") : null;
  const rowTop = row?.getBoundingClientRect().top;
  change();
  const anchor = all(DECISIONS).find((form) => before.get(form)?.inSight);
  const shift = anchor ? placeOf(anchor).top - before.get(anchor).top : row ? row.getBoundingClientRect().top - rowTop : 0;
  if (Math.abs(shift) >= 1) scrollBy(0, shift);
  const after = places();
  scrolledTo = scrollY;
  for (const [form, place] of before) if (place.inSight && !same(place, after.get(form))) vacated.push(place);
  for (const [form, place] of after) {
    if (same(place, before.get(form))) continue;
    guard(form);
    if (vacated.some((old) => old.action !== place.action && overlap(old, place))) intruders.add(form);
  }
  remember();
}

function lookedAgain() {
  vacated = [];
  intruders.clear();
}

// Back loads a page anew, without what has been decided since. The history entry holds the lists as they were.
function remember() {
  const holders = all("#approvals, [data-live]").filter((region) => region.querySelector("[data-keep]"));
  const regions = holders.length ? [...holders, ...all("#problems, #together, #sequel")] : [];
  const kept = Object.fromEntries(regions.map((region) => [region.id, region.innerHTML]));
  if (JSON.stringify(kept) === JSON.stringify(history.state?.kept ?? {})) return;
  try {
    history.replaceState({ ...history.state, kept }, "");
  } catch (error) {
    // Browsers limit its size and rate.
    console.warn(error);
  }
}

function restore() {
  const proof = proofIn(document);
  const open = new Set(all("[data-keep]:not(.settled)").map((item) => item.id));
  for (const [id, html] of Object.entries(history.state?.kept ?? {})) {
    const region = document.getElementById(id);
    if (region) region.innerHTML = html;
  }
  prove(proof);
  for (const card of all(".approval:not(.settled)")) {
    if (card.matches(".sending")) doubt(card);
    else if (!open.has(card.id)) hold(card, "Checking what became of it…");
  }
}

// Cards

// Says what is going on, in place of the buttons.
function hold(card, words) {
  const outcome = card.querySelector(".outcome");
  card.covered ??= card.matches(".sending") ? [] : [...outcome.childNodes];
  card.classList.add("sending");
  outcome.textContent = words;
}

function doubt(card) {
  card.classList.add("unconfirmed");
  hold(card, "No answer came, so it is not known whether this arrived. Checking…");
}

function release(card, problem) {
  const outcome = card.querySelector(".outcome");
  if (card.matches(".sending")) outcome.replaceChildren(...(card.covered ?? []));
  card.covered = null;
  card.classList.remove("sending", "unconfirmed");
  card.querySelector(".problem")?.remove();
  if (!problem) return;
  const notice = Object.assign(document.createElement("p"), { className: "notice bad problem", role: "alert" });
  notice.textContent = problem;
  (card.matches(".settled") ? outcome : card).append(notice);
}

// Shows the outcome that a newer copy of the card has, if it has one.
function settle(card, { page, url }) {
  const fresh = page.querySelector(`#${card.id}.settled .outcome`)?.cloneNode(true);
  const outcome = card.querySelector(".outcome");
  if (!fresh || ((card.shown ?? outcome.innerHTML) === fresh.innerHTML && !card.matches(".sending"))) return;
  card.shown = fresh.innerHTML;
  for (const name of ["href", "action"]) {
    for (const part of all(`[${name}]`, fresh)) part.setAttribute(name, new URL(part.getAttribute(name), url));
  }
  const focused = card.querySelector(".slot").contains(document.activeElement);
  card.classList.add("settled");
  release(card);
  outcome.replaceChildren(...fresh.childNodes);
  if (focused) outcome.focus({ preventScroll: true });
}

async function send(form, button) {
  const card = form.closest(".approval");
  const body = new URLSearchParams([...new FormData(form), [button.name, button.value]]);
  const post = () => load(form.action, { method: "POST", body });
  const focused = document.activeElement;
  card.inFlight = true;
  guarded(() => hold(card, "Sending…"));
  card.querySelector(".outcome").focus({ preventScroll: true });
  try {
    let answer = await post();
    if (answer.page.querySelector("#resend")) {
      body.set("proof", proofIn(answer.page));
      answer = await post();
    }
    // A proxy's error, or the database's, does not show that nothing was stored.
    if (answer.status >= 500 || !(answer.ok || answer.failure)) throw new Error();
    guarded(() => {
      settle(card, answer);
      release(card, answer.failure);
    });
    // On a phone, it may lie far from the button that was pressed.
    card.querySelector(".problem, .outcome .notice")?.scrollIntoView({ block: "nearest" });
  } catch (error) {
    guarded(() => (error instanceof LoggedOut ? release(card, `Nothing was done. ${error.message}`) : doubt(card)));
  }
  card.inFlight = false;
  if (!card.matches(".settled, .sending") && card.contains(document.activeElement)) focused.focus({ preventScroll: true });
  refresh();
}

// Updating

// Changes only what differs, so that focus, selection, scrolling, drafts and open sections stay.
function patch(old, fresh) {
  const beforeAttributeUpdated = (name, element) =>
    name === "value" ? element.type !== "text" : name !== "open" && name !== "aria-disabled";
  const beforeNodeMorphed = (node) => !node.matches?.("textarea, [data-still]");
  if (!old.isEqualNode(fresh)) Idiomorph.morph(old, fresh, { callbacks: { beforeAttributeUpdated, beforeNodeMorphed } });
}

// A row that is gone from its list stays in its place, marked as ended.
function keepRows(page) {
  for (const row of all("[data-live] [data-keep]").filter((row) => !page.getElementById(row.id))) {
    const ended = row.cloneNode(true);
    ended.classList.add("settled");
    const previous = row.previousElementSibling && page.getElementById(row.previousElementSibling.id);
    if (previous) previous.after(ended);
    else page.getElementById(row.parentElement.id)?.prepend(ended);
  }
}

// The rows of a list that is being read never move. A link that floats over the page offers the new ones.
function holdStill(fresh) {
  const rows = all(".inbox > li", fresh);
  for (const row of rows) document.getElementById(row.id)?.classList.toggle("unread", row.matches(".unread"));
  const known = rows.findIndex((row) => document.getElementById(row.id));
  const count = known < 0 ? rows.length : known;
  const offer = document.querySelector("#arrivals a");
  offer.hidden = !count;
  const words = count === 1 ? "Show 1 new result" : known < 0 ? "Show the new results" : `Show ${count} new results`;
  if (offer.textContent !== words) offer.textContent = words;
}

function update(answer) {
  const { page } = answer;
  document.title = page.title;
  keepRows(page);
  for (const region of all("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (fresh && region.matches("[data-still]")) holdStill(fresh);
    else if (fresh) patch(region, fresh);
  }
  document.dispatchEvent(new Event("updated"));
  for (const fresh of all("#approvals > .approval", page)) {
    const card = document.getElementById(fresh.id);
    if (!card) document.querySelector("#approvals").append(fresh);
    else if (card.inFlight) continue;
    else if (fresh.matches(".settled")) settle(card, answer);
    else if (!card.matches(".settled")) {
      if (card.matches(".unconfirmed")) release(card, "Your answer has not arrived, so this still waits. Send it again.");
      else if (card.matches(".sending")) release(card);
      for (const part of all(".age, .last, .edited", card)) patch(part, fresh.querySelector(`.${part.className}`));
    }
  }
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++round;
  if (document.hidden) return;
  const began = performance.now();
  try {
    const answer = await load(location.href);
    if (mine !== round) return;
    if (!answer.ok) throw new Error(answer.failure);
    const absent = all(UNSETTLED).filter((card) => !answer.page.getElementById(card.id));
    guarded(() => update(answer));
    connection.textContent = "";
    for (const card of absent.filter((card) => !card.inFlight)) {
      const own = await load(card.dataset.address);
      if (own.status === 404) guarded(() => hold(card, "This request is no longer kept."));
      else guarded(() => settle(card, own));
    }
  } catch (error) {
    if (mine === round) connection.textContent = `${explain(error)} This page may be out of date.`;
  }
  // A slow server is asked less often.
  const pause = Math.min(PATIENCE_MS, Math.max(REFRESH_MS, 10 * (performance.now() - began)));
  if (mine === round) timer = setTimeout(refresh, pause);
}

const live = Boolean(document.querySelector("main [data-live], #approvals"));

// The page stands still while this is shown.
function announce(words, ms) {
  connection.textContent = words;
  round++;
  clearTimeout(timer);
  timer = setTimeout(live ? refresh : () => (connection.textContent = ""), ms);
}

// The second click of a double click is never a decision: the first may have opened this page, or a section of it.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")?.form?.matches(DECISIONS)) event.preventDefault();
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.matches("[data-guard]")) return;
  if (form.querySelector("[aria-disabled]") || form.matches(":is(.settled, .sending) .slot > *")) {
    return event.preventDefault();
  }
  guard(form);
  if (intruders.has(form)) {
    event.preventDefault();
    lookedAgain();
    announce("Nothing was done: the page has moved, and another button was here. Read this one, then press again.", 2 * REFRESH_MS);
  } else if (form.closest(".approval")) {
    event.preventDefault();
    send(form, event.submitter);
  } else {
    announce("Sending…", PATIENCE_MS);
  }
});

addEventListener("pageshow", ({ persisted }) => {
  if (persisted) connection.textContent = "";
});

if (live) {
  const seenBefore = Object.keys(history.state?.kept ?? {}).length > 0;
  const reloaded = performance.getEntriesByType("navigation")[0]?.type === "reload" && !document.wasDiscarded;
  if (seenBefore && !reloaded) {
    restore();
    refresh();
  } else timer = setTimeout(refresh, REFRESH_MS / 3);
  if (seenBefore) all(DECISIONS).forEach(guard);
  remember();
  document.addEventListener("visibilitychange", refresh);
  document.addEventListener("toggle", remember, true);
  addEventListener("scroll", () => scrollY !== scrolledTo && lookedAgain());
}
