// The console's pages are made by the server. This adds decisions, previews, rebuilds and the keyboard.
const $ = (selector, within = document) => within.querySelector(selector);
const { base, spec, day, publication, user } = document.body.dataset;
const reveal = ["1", "true"].includes(new URLSearchParams(location.search).get("reveal")) ? { reveal: 1 } : {};
const authorName = () => user ?? localStorage.getItem("author") ?? "";
const asQuery = (values = {}) => `?${new URLSearchParams({ ...values, ...reveal })}`;

async function call(method, path, body = {}, ofSpec = spec) {
  const json = method === "POST" ? { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) } : {};
  const response = await fetch(`${location.origin}${base}/api/${ofSpec}${path}`, { method, ...json }).catch(() => {
    throw new Error("The console cannot be reached. Check your connection, or load the page again to sign in.");
  });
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
  const { title, note, field, value, findIn, key } = button.dataset;
  const { elements } = $("form", dialog);
  const isTyped = Boolean(field) && !findIn;
  chosen = button;
  $("h2", dialog).textContent = title;
  $("[data-note]", dialog).textContent = note ?? "";
  $("[data-for=value]", dialog).hidden = !isTyped;
  $("[data-for=entity]", dialog).hidden = !findIn;
  $("[data-for=always]", dialog).hidden = !field;
  $("[data-label]", dialog).textContent = `Find it in ${findIn}`;
  $("#sought").value = "";
  offer([]);
  elements.always.checked = elements.clear.checked = false;
  Object.assign(elements.value, { value: value ?? "", required: isTyped, disabled: false });
  elements.author.value ||= authorName();
  // In the queue, one reason often serves the same choice many times. Anywhere else, it would be a trap.
  elements.reason.value = (key && sessionStorage.getItem(`reason ${key}`)) || "";
  say("", $(".notice", dialog));
  dialog.showModal();
  const first = findIn ? $("#sought") : field ? elements.value : elements.reason;
  first.focus();
  first.select();
}

// Another entity is named by searching for it, and choosing one of those found.
function option(goldenId, name, note) {
  const radio = Object.assign(element("input"), { type: "radio", name: "found", value: goldenId, required: true });
  const label = element("label", "", "check");
  label.append(radio, " ", element("b", name), " ", element("small", note));
  return label;
}

function offer(options, note = "") {
  const { field, findIn } = chosen.dataset;
  const none = field && findIn ? [option("", "None", "Clears the reference")] : [];
  $("#found").replaceChildren(...options, element("p", note, "note"), ...none);
}

async function offerEntities() {
  const words = $("#sought").value;
  const { entities, names, total } = await call("GET", `/${day}/search${asQuery({ q: words })}`, {}, chosen.dataset.findIn);
  if (words !== $("#sought").value) return; // a later search is under way
  const others = entities.filter((one) => one.golden_id !== JSON.parse(chosen.dataset.decide).entity);
  const options = others.map(({ golden_id, last_seen, ...values }) => {
    const telling = Object.values(values).filter((one) => one && one !== names[golden_id] && !/^g[0-9a-f]{16}$/.test(one));
    return option(golden_id, names[golden_id], telling.slice(0, 2).join(" · "));
  });
  offer(options, total > entities.length ? `${total.toLocaleString()} found. Add a word.` : others.length || !words ? "" : "None found.");
  if (others.length === 1) $("#found input").checked = true;
}

async function decide(form) {
  const { value, clear, found, always, ...signature } = Object.fromEntries(new FormData(form));
  const { field, findIn, other, key, title } = chosen.dataset;
  const request = { ...JSON.parse(chosen.dataset.decide), ...signature, publication };
  if (findIn && found === undefined) throw new Error("Search for the entity, and choose it.");
  if (field && !findIn && !clear && !value.trim()) throw new Error("Give a value, or tick the box to clear it.");
  if (field) request.set = { [field]: clear ? null : (found ?? form.elements.value.value) };
  if (always) request.always = true;
  if (other) request[other] = found;
  const { id } = await call("POST", `/${day}/decisions`, request);
  if (!user) localStorage.setItem("author", signature.author);
  if (key) sessionStorage.setItem(`reason ${key}`, signature.reason);
  dialog.close();
  const item = chosen.closest(".item");
  if (!item) return location.reload();
  item.classList.add("decided");
  $("[data-why]", item).textContent = `${title}: ${signature.reason}`;
  Object.assign($("[data-undo]", item).dataset, { undo: id, author: authorName() });
  undoable.push(item);
  item.focus();
  move(1, ":not(.decided)");
  await showCounts();
}

const undoable = []; // the items that were decided on this page, in order

async function undo(button) {
  const { undo: id, author, then } = button.dataset;
  const isAnothers = author !== undefined && author !== authorName();
  if (isAnothers && !confirm(`This decision is ${author ? `${author}'s` : "not signed"}. Undo it? The log will name you.`)) return;
  await call("DELETE", `/decisions/${encodeURIComponent(id)}`);
  const item = button.closest(".item");
  if (then) return location.replace(then);
  if (!undoable.includes(item)) return location.reload(); // it may have covered other items too
  undoable.splice(undoable.indexOf(item), 1);
  item.classList.remove("decided");
  item.focus();
  await showCounts();
}

async function showCounts() {
  const { pending, items, decided } = await call("GET", `/${day}/counts`);
  const shown = { "[data-count]": pending, "[data-open]": items - decided, "[data-done]": decided };
  for (const [selector, count] of Object.entries(shown)) {
    for (const place of document.querySelectorAll(selector)) place.textContent = count.toLocaleString("en");
  }
  $("#pending").hidden = !pending;
  $(".worked progress")?.setAttribute("value", decided);
}

if (dialog) {
  const { elements } = $("form", dialog);
  const complain = (error) => say(error.message, $(".notice", dialog));
  $("#sought").addEventListener("input", () => offerEntities().catch(complain));
  elements.clear.addEventListener("change", () => (elements.value.disabled = elements.clear.checked));
  elements.value.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    event.target.form.requestSubmit();
  });
  dialog.addEventListener("submit", async (event) => {
    event.preventDefault();
    const button = $(".primary", dialog);
    button.disabled = true;
    await decide(event.target).catch(complain);
    button.disabled = false;
  });
}

// Teaching

const ofTier = () => asQuery($("#lesson") ? { tier: $("#lesson").dataset.tier } : {});

async function answer(button) {
  const buttons = [...document.querySelectorAll("[data-answer]")];
  buttons.forEach((one) => (one.disabled = true)); // or a second key would answer the same question again
  const request = { ...JSON.parse(button.dataset.answer), publication, author: authorName() || null };
  const { id } = await call("POST", `/${day}/teach/answers${ofTier()}`, request).catch((error) => {
    buttons.forEach((one) => (one.disabled = false));
    throw error;
  });
  location.replace(asQuery({ ...Object.fromEntries(new URLSearchParams(location.search)), last: id }));
}

async function saveModel() {
  const { file } = await call("POST", `/${day}/teach/model${ofTier()}`);
  $("#saved code").textContent = file;
  $("#saved").hidden = false;
}

// Previewing and rebuilding

async function preview(button) {
  const section = $("#previewed");
  section.hidden = false;
  section.replaceChildren(element("p", `Merging ${day} with the spec and the decisions as they are now…`, "note"));
  const plan = await call("POST", `/${day}${button.dataset.preview}${ofTier()}`).catch((error) => {
    section.hidden = true;
    throw error;
  });
  const [before, after] = [plan.rows_before, plan.rows_after].map((count) => count.toLocaleString("en"));
  const differences = [
    ...Object.entries(plan.entities).map(([kind, found]) => [`Entities ${kind}`, found]),
    ...Object.entries(plan.values).map(([field, found]) => [`Values of ${field} changed`, found]),
  ];
  section.replaceChildren(
    element("h2", before === after ? `There would still be ${after} golden rows` : `${before} golden rows would be ${after}`),
    ...plan.failing_checks
      .filter((check) => check.blocking)
      .map((check) => element("p", `The day would fail, and nothing would be published. ${check.asset}: ${check.message}`, "notice bad")),
    ...differences.flatMap(([title, { count, examples }]) => [
      element("p", `${title}: ${count.toLocaleString()}`),
      element("pre", examples.join("\n")),
    ]),
    ...(differences.length ? [] : [element("p", "No entity or value would change.")]),
    ...plan.failing_checks
      .filter((check) => !check.blocking)
      .map((check) => element("p", `Would warn: ${check.asset}: ${check.message}`, "note")),
  );
  section.scrollIntoView({ block: "nearest" });
}

async function followRebuild(wasRunning) {
  const progress = await call("GET", "/rebuild").catch(() => null);
  if (!progress) {
    $("#progress h2").textContent = "The console cannot be reached. Trying again…";
    return setTimeout(followRebuild, 1000, wasRunning);
  }
  const { state, days, done, log } = progress;
  if (state !== "running" && wasRunning) return location.reload();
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
  "[data-preview]": preview,
  "[data-answer]": answer,
  "#save-model": saveModel,
  "#rebuild": () => call("POST", "/rebuild").then(() => followRebuild(true)),
};

document.addEventListener("click", async (event) => {
  if (!event.target.closest("#day")) $("#day")?.removeAttribute("open");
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
  const choices = $("#lesson") ?? (item?.matches(":not(.decided)") ? item : null);
  const choice = [...(choices?.querySelectorAll("[data-key]") ?? [])].find((one) => one.dataset.key === event.key);
  const keys = {
    "/": () => $("#find")?.focus(),
    Escape: () => $("#day")?.removeAttribute("open"),
    j: () => move(1),
    k: () => move(-1),
    n: () => $("[rel=next]")?.click(),
    p: () => $("[rel=prev]")?.click(),
    u: () => (item?.matches(".decided") ? item : undoable.at(-1))?.querySelector("[data-undo]")?.click(),
  };
  const action = choice && !event.repeat ? () => choice.click() : keys[event.key];
  if (!action) return;
  event.preventDefault();
  action();
});

// A page that the browser kept for Back would show decided items as open.
addEventListener("pageshow", (event) => event.persisted && location.reload());
$(".filters select")?.addEventListener("change", (event) => event.target.form.requestSubmit());
if ($(".filters")) $(".item:not(.decided)")?.focus({ preventScroll: true });
if ($("#progress")) followRebuild(false);
if ($("#history")) showHistory().catch((error) => sayBriefly(error.message));
