// Keeps a page up to date. Every page also works without this script.

const REFRESH_MS = 3000;
const GUARD_MS = 1000;
const PATIENCE_MS = 20000;
const queue = document.querySelector("#approvals");
const connection = document.querySelector("#connection");
let timer;
let round = 0;

async function load(url, options) {
  const response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS), ...options });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (page.querySelector(".login")) throw new Error("You are logged out. Reload the page to log in.");
  return { page, url: response.url, ok: response.ok, failure: page.querySelector("#failure")?.textContent };
}

function explain(error) {
  return error.name === "Error" && error.message ? error.message : "Tareas cannot be reached.";
}

// Changes only what differs, so that focus, selection, scrolling, drafts and open sections stay.
function patch(old, fresh) {
  const beforeAttributeUpdated = (name, element) =>
    name === "value" ? element.type !== "text" : name !== "open" && name !== "aria-disabled";
  const beforeNodeMorphed = (node) => node.nodeName !== "TEXTAREA";
  if (!old.isEqualNode(fresh)) Idiomorph.morph(old, fresh, { callbacks: { beforeAttributeUpdated, beforeNodeMorphed } });
}

// A button that has just appeared, moved or changed ignores taps for a moment: they were meant for something else.
function guard(form) {
  const buttons = form.querySelectorAll("button");
  for (const button of buttons) button.setAttribute("aria-disabled", "true");
  clearTimeout(form.guardTimer);
  form.guardTimer = setTimeout(() => buttons.forEach((button) => button.removeAttribute("aria-disabled")), GUARD_MS);
}

function places() {
  const forms = [...document.querySelectorAll("form[data-guard]")];
  const corner = ({ left, top }) => `${Math.round(left)} ${Math.round(top)}`;
  return new Map(forms.map((form) => [form, `${form.action} ${corner(form.getBoundingClientRect())}`]));
}

function guarded(change) {
  const before = places();
  change();
  for (const [form, place] of places()) if (before.get(form) !== place) guard(form);
}

// The card stays where it is, at the same height, with the verdict in place of its buttons.
function settle(card, { page, url }) {
  const fresh = page.getElementById(card.id);
  const verdict = fresh?.querySelector(":scope > .verdict");
  if (!verdict || card.classList.contains("settled")) return;
  for (const link of fresh.querySelectorAll("a")) link.href = new URL(link.getAttribute("href"), url);
  const slot = card.querySelector(".choices .verdict");
  const focused = card.querySelector(".decide").contains(document.activeElement);
  slot.replaceChildren(...verdict.childNodes);
  for (const field of card.querySelectorAll("input, textarea")) field.readOnly = true;
  card.classList.add("settled");
  guarded(() => card.append(...fresh.querySelectorAll(":scope > :is(.granted, .answer)")));
  if (focused) slot.focus({ preventScroll: true });
}

function update(page) {
  document.title = page.title;
  for (const region of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (fresh) patch(region, fresh);
  }
  for (const fresh of page.querySelectorAll("#approvals > .approval")) {
    const card = document.getElementById(fresh.id);
    if (!card) queue.append(fresh);
    else for (const part of card.querySelectorAll(".age, .last")) patch(part, fresh.querySelector(`.${part.className}`));
  }
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++round;
  if (document.hidden) return;
  const began = performance.now();
  try {
    const { page, ok, failure } = await load(location.href);
    if (mine !== round) return;
    if (!ok) throw new Error(failure);
    const pending = new Set([...page.querySelectorAll(".approval:not(.settled)")].map((card) => card.id));
    guarded(() => update(page));
    connection.textContent = "";
    for (const card of document.querySelectorAll(".approval:not(.settled)")) {
      if (!pending.has(card.id)) settle(card, await load(card.dataset.address));
    }
  } catch (error) {
    connection.textContent = `${explain(error)} This page may be out of date.`;
  }
  // A slow server is asked less often.
  const pause = Math.min(PATIENCE_MS, Math.max(REFRESH_MS, 10 * (performance.now() - began)));
  if (mine === round) timer = setTimeout(refresh, pause);
}

async function decide(form, button) {
  const card = form.closest(".approval");
  let problem;
  try {
    const body = new URLSearchParams([...new FormData(form), [button.name, button.value]]);
    const answer = await load(form.action, { method: "POST", body });
    settle(card, answer);
    if (!answer.ok) throw new Error(answer.failure);
  } catch (error) {
    problem = Object.assign(document.createElement("p"), { className: "notice bad", role: "alert" });
    problem.textContent = explain(error);
  }
  guarded(() => {
    card.querySelector(":scope > .notice")?.remove();
    if (problem) card.append(problem);
  });
  refresh();
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.matches("[data-guard]")) return;
  if (form.querySelector("[aria-disabled]") || form.closest(".settled")) return event.preventDefault();
  guard(form);
  if (!form.matches(".decide")) return;
  event.preventDefault();
  decide(form, event.submitter);
});

if (document.querySelector("main [data-live], #approvals")) {
  timer = setTimeout(refresh, REFRESH_MS / 3);
  document.addEventListener("visibilitychange", () => {
    if (document.hidden) return;
    // No finger is on a page that has been out of sight, so this is when decided cards go.
    guarded(() => document.querySelectorAll(".settled:has(.decide):not(:only-child)").forEach((card) => card.remove()));
    refresh();
  });
}
