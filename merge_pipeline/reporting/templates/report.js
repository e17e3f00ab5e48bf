const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const items = [...document.querySelectorAll("article")].map((element) => ({
  element,
  text: folded([...element.querySelectorAll("h3, th, td")].map((cell) => cell.textContent).join(" ")),
}));

document.querySelector("#search")?.addEventListener("input", (event) => {
  const words = folded(event.target.value).split(/\s+/);
  for (const { element, text } of items) element.hidden = !words.every((word) => text.includes(word));
  const shown = items.filter(({ element }) => !element.hidden).length;
  document.querySelector("#shown").textContent = `${shown} of ${items.length}`;
});

for (const button of document.querySelectorAll(".override button")) {
  button.addEventListener("click", async () => {
    const code = button.nextElementSibling;
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(code.textContent + "\n");
      button.textContent = "Copied";
    } catch {
      button.textContent = "Press Ctrl-C";
    }
  });
}
