// Makes the Copy buttons work. Over plain HTTP a browser has no clipboard to offer, and a tap selects the text.

for (const part of navigator.clipboard ? document.querySelectorAll(".copyable") : []) {
  const button = part.querySelector("button");
  button.hidden = false;
  button.addEventListener("click", async () => {
    const copied = navigator.clipboard.writeText(part.querySelector("code").textContent);
    button.textContent = await copied.then(() => "Copied", () => "Not copied");
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
}
