// Ties a panel to the notebook round it. Python joins it after saving.js and records.js to make one module.

const FOR_THE_NOTEBOOK = new Set(["Escape", "PageUp", "PageDown"]);
const views = new Set();  // of this panel, which has its own copy of the module. A slide shows a second one
const STOPPED = "The kernel has stopped, and has forgotten every cell. To go on, choose Run All Cells in the Run menu.";

function initialize({ model }) {
  if (!contextOf(model)) return;
  const register = () => panelsOf(contextOf(model)).set(model.get("panel"), { views, model });
  register();
  model.on("change:panel", register);
  model.on("change:record", () => writeRecord(model));
  if (model.get("slot").key) followMerges(model);
  else model.on("change:slot", () => followMerges(model));
}

/** Plain keys stay in the panel: the notebook would take d, d to mean "delete this cell". */
function shieldKeys(event) {
  const runsCell = event.key === "Enter" && (event.shiftKey || event.altKey);
  if (!(event.ctrlKey || event.metaKey || runsCell || FOR_THE_NOTEBOOK.has(event.key))) event.stopPropagation();
}

/** Ctrl+Z and Ctrl+S are caught on their way down, since a text field lets no key back up. */
function catchCommands(event, panel, model) {
  if (!(event.ctrlKey || event.metaKey)) return;
  const [key, isField] = [event.key.toLowerCase(), event.target.type === "text"];
  if (key === "z") {
    event.stopPropagation();
    if (event.shiftKey || (isField && event.target.dataset.typing)) return;
    event.preventDefault();
    if (!panel.hasAttribute("data-locked")) model.send("undo");
  } else if (key === "s" && isField && !panel.dispatchEvent(new KeyboardEvent("keydown", event))) {
    event.preventDefault();  // the notebook has taken it, so the browser should not offer to save the page
  }
}

function watch(panel, model) {
  panel.addEventListener("keydown", shieldKeys);
  panel.addEventListener("keydown", (event) => catchCommands(event, panel, model), true);
  // Until a field is entered, Ctrl+Z belongs to its text.
  panel.addEventListener("input", ({ target }) => (target.dataset.typing = "yes"));
  panel.addEventListener("change", ({ target }) => delete target.dataset.typing);
  // A slider does not take the focus when it is dragged, so the keys that follow would go to the notebook.
  panel.addEventListener("pointerup", ({ target }) => {
    target.closest(".widget-slider .slider-container")?.querySelector(".noUi-handle").focus({ preventScroll: true });
  });
  // Nor does a button keep it when it is disabled or hidden, as Run and Delete are by being pressed.
  panel.tabIndex = -1;
  panel.style.outline = "none";
  panel.addEventListener("focusout", ({ target, relatedTarget }) => {
    if (!relatedTarget && (target.disabled || !target.offsetParent) && target.tagName === "BUTTON") panel.focus({ preventScroll: true });
  });
  panel.addEventListener("click", async ({ target }) => {
    if (!target.matches(".gc-copy")) return;
    getSelection().selectAllChildren(target.nextElementSibling);  // for Ctrl+C, where the clipboard is out of reach
    await navigator.clipboard.writeText(target.nextElementSibling.textContent);
    target.textContent = "Copied";
  });
}

function render({ model, el }) {
  const stopped = Object.assign(document.createElement("p"), { className: "gc-stopped", textContent: STOPPED });
  const notice = Object.assign(document.createElement("p"), { className: "gc-keeping", role: "status" });
  el.classList.add("gc-keeper");
  el.append(stopped, notice);
  const removal = new AbortController();
  const observer = new ResizeObserver(() => {  // first called once the element is on the page
    const panel = el.closest(".gc-panel");
    if (!panel) return;
    observer.disconnect();
    watch(panel, model);
    guardEdits(panel, notice, model, removal.signal);
  });
  observer.observe(el);
  writeRecord(model);  // the page may have been reloaded from a file that lacks the latest edits
  views.add(el);
  return () => {
    removal.abort();
    if (views.delete(el) && !views.size) model.send("gone");
  };
}

export default { initialize, render };
