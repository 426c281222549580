// Forgets the drafts that have been saved, and leads back to one that has not. editor.js writes them.

for (const [name, stored] of Object.entries(sessionStorage)) {
  if (!name.startsWith("tareas-draft:")) continue;
  const saved = `tareas-saved-${JSON.parse(stored).key}`;
  if (document.cookie.includes(saved)) sessionStorage.removeItem(name);
}
for (const [saved] of document.cookie.matchAll(/tareas-saved-\w+/g)) {
  // Let the cookie expire soon and not at once, since another tab may not have seen it yet.
  if (document.querySelector("#task")) document.cookie = `${saved}=1; path=/; max-age=10; samesite=lax`;
}

const editor = `${location.pathname}/edit`;
if (sessionStorage.getItem(`tareas-draft:${editor}`)) {
  const notice = Object.assign(document.createElement("p"), { className: "notice", id: "draft" });
  const link = Object.assign(document.createElement("a"), { href: editor, textContent: "Go on editing" });
  notice.append("You have changes to this task that are not saved. ", link);
  document.querySelector("main").prepend(notice);
}

// The server does not know which form an unsaved task was tried from.
const back = document.querySelector('#trial a[href$="/tasks/new"]');
const tried = sessionStorage.getItem("tareas-tried");
if (back && tried?.includes("/recipes/")) back.href = tried;
