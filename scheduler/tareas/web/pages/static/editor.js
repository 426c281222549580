// Shows what saving would do while the form is being typed in, and keeps the draft for this tab.

const form = document.querySelector(".editor");
const fields = [...form.querySelectorAll("[name]:not([type=hidden])")];
const restored = document.querySelector("#restored");
const missing = document.querySelector("#missing");
const save = form.querySelector("button.primary");
const saveLabel = save.textContent;
const place = `tareas-draft:${location.pathname}`;
let timer, asking;

const read = (field) => (field.type === "checkbox" ? field.checked : field.value);
const write = (field, value) => (field[field.type === "checkbox" ? "checked" : "value"] = value);
const shown = (field) => form.elements[`shown-${field.name}`];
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

async function preview() {
  asking = new AbortController();
  try {
    const body = new URLSearchParams(new FormData(form));
    const response = await fetch(form.dataset.preview, { method: "POST", body, signal: asking.signal, redirect: "error" });
    const answer = new DOMParser().parseFromString(await response.text(), "text/html");
    if (!response.ok) throw new Error(answer.querySelector("#failure")?.textContent);
    for (const id of ["preview", "ending"]) document.getElementById(id).replaceChildren(...answer.getElementById(id).childNodes);
  } catch (error) {
    if (error.name === "AbortError") return;
    const cause = error.name === "Error" ? error.message : "";
    document.querySelector("#preview").textContent = `The preview cannot be loaded. ${cause}`;
  }
  document.querySelector("#preview").removeAttribute("aria-busy");
}

form.addEventListener("input", ({ target }) => {
  target.removeAttribute("aria-invalid");
  keep();
  asking?.abort();
  document.querySelector("#preview").setAttribute("aria-busy", "true");
  clearTimeout(timer);
  timer = setTimeout(preview, 250);
});
form.addEventListener("submit", ({ submitter }) => {
  keep();
  if (submitter === save) save.textContent = "Saving…";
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
  history.replaceState(null, "", location.href);
} else restore();
