// Puts the browser's own calendar beside a field. The field stays text, since it also takes times, lists and phrases.

const KINDS = {
  // Keeps a time of day that was typed.
  date: { type: "date", join: (text, day) => day + (text.match(/[T ]\d\d?:\d\d.*/)?.[0] ?? "") },
  dates: { type: "date", join: (text, day) => [...new Set([...text.split(/[\s,;]+/).filter(Boolean), day])].join(", ") },
  time: { type: "datetime-local", join: (_, time) => time.replace("T", " ") },
};

for (const field of document.querySelectorAll("[data-picker]")) {
  const { type, join } = KINDS[field.dataset.picker];
  const picker = Object.assign(document.createElement("input"), { type, className: "picker", title: "Pick from a calendar" });
  field.after(picker);
  // A phone reports every day that is touched while its calendar is open, and only the last one counts.
  let before;
  const begin = () => (before = field.value);
  picker.addEventListener("focus", begin);
  picker.addEventListener("click", () => {
    begin();
    picker.showPicker?.();
  });
  picker.addEventListener("input", () => (field.value = picker.value ? join(before, picker.value) : before));
}
