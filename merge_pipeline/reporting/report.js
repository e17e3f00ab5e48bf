const items = [...document.querySelectorAll("article")].map((element) => ({
  element,
  text: [...element.querySelectorAll("h3, th, td")].map((cell) => cell.textContent).join(" ").toLowerCase(),
}));

document.querySelector("#search")?.addEventListener("input", (event) => {
  const words = event.target.value.toLowerCase().split(/\s+/);
  for (const { element, text } of items) element.hidden = !words.every((word) => text.includes(word));
  const shown = items.filter(({ element }) => !element.hidden).length;
  document.querySelector("#shown").textContent = `${shown} of ${items.length}`;
});

for (const button of document.querySelectorAll(".override button")) {
  button.addEventListener("click", async () => {
    const code = button.previousElementSibling;
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(code.textContent + "\n");
      button.textContent = "Copied";
    } catch {
      button.textContent = "Press Ctrl-C";
    }
  });
}
