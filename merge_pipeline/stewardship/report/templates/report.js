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
