// Shows what saving would do while the form is being typed in, and keeps the draft for this tab.

import "./pickers.js";

const form = document.querySelector(".editor");
const fields = [...form.querySelectorAll("[name]:not([type=hidden])")];
const restored = document.querySelector("#restored");
const missing = document.querySelector("#missing");
const save = form.querySelector("button.primary");
const saveLabel = save.textContent;
// A recipe's answers have been carried into the whole form, which keeps its draft at its own address.
if ("moved" in form.dataset) {
  sessionStorage.removeItem(`tareas-draft:${location.pathname}`);
  history.replaceState(null, "", form.action);
}
const place = `tareas-draft:${location.pathname}`;
let timer, asking, isStale;

const read = (field) => (field.type === "checkbox" ? field.checked : field.value);
const write = (field, value) => (field[field.type === "checkbox" ? "checked" : "value"] = value);
// A recipe's form has no fingerprints. All that the server sent back in it was typed.
const shown = (field) => form.elements[`shown-${field.name}`] ?? { dataset: "sent" in form.dataset ? { touched: "" } : {} };
const arrived = new Map(fields.map((field) => [field, read(field)]));
const touched = (field) => read(field) !== arrived.get(field) || "touched" in shown(field).dataset;

function keep() {
  const entries = fields.map((field) => [field.name, { value: read(field), touched: touched(field), shown: shown(field).value }]);
  try {
    if (!fields.some(touched)) sessionStorage.removeItem(place);
    else sessionStorage.setItem(place, JSON.stringify({ key: form.elements.key.value, fields: Object.fromEntries(entries) }));
  } catch {
    // Storage is full or forbidden. The form works without it.
  }
}

function restore() {
  const draft = JSON.parse(sessionStorage.getItem(place));
  if (!draft) return;
  for (const field of fields) {
    const kept = draft.fields[field.name];
    if (!kept) continue;
    // Keep the draft's own fingerprints, so that the server can tell what others have changed since.
    if (!missing && kept.touched) shown(field).value = kept.shown;
    if (kept.touched || (missing && field.name !== "trusted")) write(field, kept.value);
    if (touched(field)) field.closest("details")?.setAttribute("open", "");
  }
  if (!fields.some(touched)) return sessionStorage.removeItem(place);
  form.elements.key.value = draft.key;
  form.hidden = restored.hidden = false;
  missing?.remove();
  preview();
}

// Drops the errors that have been corrected. A new one waits for Save, since its field may be half typed.
function reviewFaults(answer) {
  for (const fault of form.querySelectorAll(".fault")) {
    const name = fault.id.replace(/-fault$/, "");
    const now = answer.getElementById(fault.id);
    fault.textContent = now?.textContent ?? "";
    form.elements[name].ariaInvalid = now && "true";
    form.querySelector(`#failure [data-field="${name}"]`).hidden = !now;
  }
  const failure = form.querySelector("#failure[data-faults]");
  if (failure) failure.hidden = !failure.querySelector("[data-field]:not([hidden])");
}

async function preview() {
  clearTimeout(timer);
  asking?.abort();
  asking = new AbortController();
  try {
    const body = new URLSearchParams(new FormData(form));
    const response = await fetch(form.dataset.preview, { method: "POST", body, signal: asking.signal, redirect: "error" });
    const answer = new DOMParser().parseFromString(await response.text(), "text/html");
    if (!response.ok) throw new Error(answer.querySelector("#failure")?.textContent);
    for (const id of ["preview", "warnings", "ending"]) document.getElementById(id)?.replaceChildren(...answer.getElementById(id).childNodes);
    reviewFaults(answer);
  } catch (error) {
    if (error.name === "AbortError") return;
    const cause = error.name === "Error" ? error.message : "";
    document.querySelector("#preview").textContent = `The preview cannot be loaded. ${cause}`;
  }
  isStale = false;
  document.querySelector("#preview").removeAttribute("aria-busy");
}

const warnings = () => [...form.querySelectorAll("#warnings p")].map((each) => each.textContent);

// Save can be pressed before the last keystroke has been checked. It then stops for a warning that is new.
async function checkThenSave() {
  const [seen, ending] = [warnings(), form.elements.ending?.value];
  await preview();
  if (isStale) return;
  const isNew = warnings().some((each) => !seen.includes(each)) || (form.elements.ending ?? { value: ending }).value !== ending;
  if (!isNew) return form.requestSubmit(save);
  save.textContent = `${saveLabel} anyway`;
  save.scrollIntoView({ block: "center" });
}

form.addEventListener("input", () => {
  keep();
  asking?.abort();
  isStale = true;
  save.textContent = saveLabel;
  document.querySelector("#preview").setAttribute("aria-busy", "true");
  clearTimeout(timer);
  timer = setTimeout(preview, 250);
});
form.addEventListener("submit", (event) => {
  keep();
  if (event.submitter.matches("[data-try]")) sessionStorage.setItem("tareas-tried", location.pathname);
  if (event.submitter !== save) return;
  save.textContent = "Saving…";
  if (!isStale) return;
  event.preventDefault();
  checkThenSave();
});
for (const link of form.querySelectorAll("[data-discard]")) link.addEventListener("click", () => sessionStorage.removeItem(place));
// A page that the browser kept may show a task from before it was saved.
addEventListener("pageshow", ({ persisted }) => {
  save.textContent = saveLabel;
  if (persisted && !("sent" in form.dataset)) location.reload();
});

if ("sent" in form.dataset) {
  keep();
  // Make Back and Reload open the editor, instead of asking whether to send the form again.
  history.replaceState(null, "", location.pathname);
} else restore();
