// Keeps a reply's draft in its tab, until the conversation shows that it has arrived.

const box = () => document.querySelector("#reply-text");
const keyOf = ({ form }) => `tareas-reply:${form.dataset.conversation}`;
const letters = (text) => text.replace(/\s/g, "");

function keep(sentTo) {
  const field = box();
  if (field.value) sessionStorage.setItem(keyOf(field), JSON.stringify({ text: field.value, sentTo }));
  else sessionStorage.removeItem(keyOf(field));
}

function hasArrived({ text, sentTo }) {
  const said = document.querySelectorAll(`#thread > [data-reply-to="${sentTo}"] > .said .prose`);
  return [...said].some((message) => letters(message.textContent) === letters(text));
}

function restore() {
  const field = box();
  const draft = field && JSON.parse(sessionStorage.getItem(keyOf(field)));
  if (!draft) return;
  if (hasArrived(draft)) {
    field.value = "";
    keep();
  } else if (!field.value) field.value = draft.text;
}

document.addEventListener("input", ({ target }) => target === box() && keep());
document.addEventListener("submit", ({ target }) => target === box()?.form && keep(target.dataset.to));
document.addEventListener("updated", restore);
addEventListener("pageshow", restore);
restore();
