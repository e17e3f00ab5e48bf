// The console's pages are made by the server. This adds decisions, previews, rebuilds and the keyboard.
const $ = (selector, within = document) => within.querySelector(selector);
const { api, day, publication } = document.body.dataset;
const reveal = ["1", "true"].includes(new URLSearchParams(location.search).get("reveal")) ? "?reveal=1" : "";

async function call(method, path, body = {}, ofSpec = api) {
  const json = method === "POST" ? { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) } : {};
  const response = await fetch(location.origin + ofSpec + path, { method, ...json });
  const answer = await response.json().catch(() => ({ error: "The console failed. Its terminal says why." }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function say(message, where = $("#said")) {
  where.textContent = message.charAt(0).toUpperCase() + message.slice(1);
  where.hidden = !message;
}

function sayBriefly(message) {
  say(message);
  setTimeout(() => say(""), 6000);
}

// Deciding

const dialog = $("#decide");
let chosen; // the button that opened the dialog

function openDialog(button) {
  const { title, note, field, value, other, refersTo } = button.dataset;
  const { elements } = $("form", dialog);
  chosen = button;
  $("h2", dialog).textContent = title;
  $("[data-note]", dialog).textContent = note ?? "";
  $("[data-for=value]", dialog).hidden = !field || Boolean(refersTo);
  $("[data-for=reference]", dialog).hidden = !refersTo;
  $("[data-label]", dialog).textContent = `Find it in ${refersTo}`;
  $("#sought").value = "";
  $("#found").replaceChildren(...(refersTo ? [option("", "None", "Clears the reference")] : []));
  $("[data-for=always]", dialog).hidden = !field;
  elements.always.checked = false;
  $("[data-for=other]", dialog).hidden = !other;
  elements.value.value = value ?? "";
  Object.assign(elements.other, { value: "", required: Boolean(other) });
  elements.author.value ||= localStorage.getItem("author") ?? "";
  elements.reason.value ||= sessionStorage.getItem("reason") ?? "";
  say("", $(".notice", dialog));
  dialog.showModal();
  const first = refersTo ? $("#sought") : field ? elements.value : other ? elements.other : elements.reason;
  first.focus();
  first.select();
}

// A reference is set by searching for its entity, and choosing one of those found.
function option(goldenId, name, note) {
  const radio = Object.assign(element("input"), { type: "radio", name: "reference", value: goldenId, required: true });
  const label = element("label", "", "check");
  label.append(radio, " ", element("b", name), " ", element("small", note));
  return label;
}

async function offerEntities() {
  const words = $("#sought").value;
  const path = `/${day}/search?${new URLSearchParams({ q: words })}${reveal.replace("?", "&")}`;
  const { entities, names, total } = await call("GET", path, {}, `/api/${chosen.dataset.refersTo}`);
  if (words !== $("#sought").value) return; // a later search is under way
  const options = entities.map(({ golden_id, last_seen, ...values }) => {
    const telling = Object.values(values).filter((one) => one && one !== names[golden_id] && !/^g[0-9a-f]{16}$/.test(one));
    return option(golden_id, names[golden_id], telling.slice(0, 2).join(" · "));
  });
  const note = total > entities.length ? `${total.toLocaleString()} found. Add a word.` : total || !words ? "" : "None found.";
  $("#found").replaceChildren(...options, element("p", note, "note"), option("", "None", "Clears the reference"));
  if (total === 1) $("#found input").checked = true;
}

$("#sought")?.addEventListener("input", () => offerEntities().catch((error) => say(error.message, $(".notice", dialog))));

async function decide(form) {
  const { value, reference, always, other, ...signature } = Object.fromEntries(new FormData(form));
  const request = { ...JSON.parse(chosen.dataset.decide), ...signature, publication };
  if (chosen.dataset.field) request.set = { [chosen.dataset.field]: (reference ?? value.trim()) || null };
  if (always) request.always = true;
  if (chosen.dataset.other) request[chosen.dataset.other] = other;
  const { id } = await call("POST", `/${day}/decisions`, request);
  localStorage.setItem("author", signature.author);
  sessionStorage.setItem("reason", signature.reason);
  dialog.close();
  if ("when" in request) return location.reload();
  $("#pending").hidden = false;
  $("#pending [data-count]").textContent++;
  const item = chosen.closest(".item");
  if (!item) return sayBriefly(`${chosen.dataset.title}: decided. It shows here once the day is rebuilt.`);
  item.classList.add("decided");
  $("[data-why]", item).textContent = `${chosen.dataset.title}: ${signature.reason}`;
  $("[data-undo]", item).dataset.undo = id;
  undoable.push(item);
  item.focus();
  move(1, ":not(.decided)");
}

const undoable = []; // the items that were decided on this page, in order

async function undo(button) {
  const id = button.dataset.undo;
  await call("DELETE", `/decisions/${id}`);
  const item = button.closest(".item");
  if (!undoable.includes(item)) return location.reload(); // it may have covered other items too
  undoable.splice(undoable.indexOf(item), 1);
  item.classList.remove("decided");
  $("#pending").hidden = !--$("#pending [data-count]").textContent;
  item.focus();
}

dialog?.addEventListener("submit", async (event) => {
  event.preventDefault();
  const button = $(".primary", dialog);
  button.disabled = true;
  await decide(event.target).catch((error) => say(error.message, $(".notice", dialog)));
  button.disabled = false;
});

// Previewing and rebuilding

async function preview() {
  const section = $("#previewed");
  section.hidden = false;
  section.replaceChildren(element("p", `Merging ${day} with the spec and the decisions as they are now…`, "note"));
  const plan = await call("POST", `/${day}/preview${reveal}`).catch((error) => {
    section.hidden = true;
    throw error;
  });
  const differences = [
    ...Object.entries(plan.entities).map(([kind, found]) => [`Entities ${kind}`, found]),
    ...Object.entries(plan.values).map(([field, found]) => [`Values of ${field} changed`, found]),
  ];
  section.replaceChildren(
    element("h2", `${plan.rows_before.toLocaleString()} golden rows would be ${plan.rows_after.toLocaleString()}`),
    ...differences.flatMap(([title, { count, examples }]) => [
      element("p", `${title}: ${count.toLocaleString()}`),
      element("pre", examples.join("\n")),
    ]),
    ...(differences.length ? [] : [element("p", "No entity or value would change.")]),
    ...plan.failing_checks.map((check) =>
      element("p", `Would ${check.blocking ? "block" : "warn"}: ${check.asset}: ${check.message}`, "note"),
    ),
  );
}

async function followRebuild(wasRunning) {
  const { state, days, done, log } = await call("GET", "/rebuild");
  if (state === "done" && wasRunning) return location.reload();
  if (state !== "running" && state !== "failed") return;
  const section = $("#progress");
  section.hidden = false;
  $("h2", section).textContent = state === "failed" ? "The last rebuild failed" : `Rebuilding: ${done} of ${days} done`;
  Object.assign($("progress", section), { max: days, hidden: state === "failed" }, done ? { value: done } : {});
  $("pre", section).textContent = log.join("\n") || "Starting Dagster…";
  if ($("#rebuild")) $("#rebuild").disabled = state === "running";
  if (state === "running") setTimeout(followRebuild, 500, true);
}

async function showHistory(query) {
  const list = $("#history");
  const response = await fetch(location.origin + (query ? list.dataset.source.split("?")[0] + query : list.dataset.source));
  if (!response.ok) throw new Error("The history cannot be read.");
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  $("[data-more], [data-waiting]", list).remove();
  list.append(...page.body.children);
}

// Clicks and keys

const ACTIONS = {
  "[data-decide]": openDialog,
  "[data-undo]": undo,
  "[data-close]": () => dialog.close(),
  "[data-more]": (button) => showHistory(button.dataset.more),
  "#preview": preview,
  "#rebuild": () => call("POST", "/rebuild").then(() => followRebuild(true)),
};

document.addEventListener("click", async (event) => {
  const button = event.target.closest("button");
  const [, action] = Object.entries(ACTIONS).find(([selector]) => button?.matches(selector)) ?? [];
  try {
    await action?.(button);
  } catch (error) {
    sayBriefly(error.message);
  }
});

function move(step, condition = "") {
  const items = [...document.querySelectorAll(".item")];
  const here = items.indexOf(document.activeElement.closest(".item"));
  const ahead = step > 0 ? items.slice(here + 1) : items.slice(0, Math.max(here, 0)).reverse();
  const next = ahead.find((item) => item.matches(`.item${condition}`));
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: "nearest" });
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || dialog?.open) return;
  if (event.target.matches("input, select")) return event.key === "Escape" ? event.target.blur() : undefined;
  const item = document.activeElement.closest(".item");
  const choose = () => item?.matches(":not(.decided)") && item.querySelectorAll(".choices button")[event.key - 1]?.click();
  const keys = {
    "/": () => $("#find")?.focus(),
    j: () => move(1),
    k: () => move(-1),
    n: () => $("[rel=next]")?.click(),
    p: () => $("[rel=prev]")?.click(),
    u: () => (item?.matches(".decided") ? item : undoable.at(-1))?.querySelector("[data-undo]")?.click(),
  };
  const action = /^[1-9]$/.test(event.key) ? choose : keys[event.key];
  if (!action) return;
  event.preventDefault();
  action();
});

$("#day")?.addEventListener("change", (event) => {
  // An item's number holds only within its day.
  const path = location.pathname.replace(/^(\/specs\/[^/]+\/)[^/]+/, `$1${event.target.value}`).replace(/\/review\/\d+$/, "/review");
  location.assign(path + location.search);
});
$(".filters select")?.addEventListener("change", (event) => event.target.form.requestSubmit());
if ($(".filters")) $(".item:not(.decided)")?.focus({ preventScroll: true });
if ($("#progress")) followRebuild(false);
if ($("#history")) showHistory().catch((error) => sayBriefly(error.message));
