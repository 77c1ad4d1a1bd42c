// Decides whether a key is for the slides or for a widget on them.

const ALWAYS = { PageDown: "next", PageUp: "previous", Escape: "leave", F5: "stay" };  // a clicker's F5 would reload the page
const UNLESS_HELD = {
  ArrowRight: "next", ArrowDown: "next", " ": "next", Enter: "next", n: "next",
  ArrowLeft: "previous", ArrowUp: "previous", Backspace: "previous", p: "previous",
  Home: "first", End: "last", f: "fullScreen", b: "blank", ".": "blank",
};
const FIELD = "textarea, input[type=text], input[type=number], [contenteditable=true]";

const isTyping = (key) => key === "Backspace" || /^\S$/.test(key);

/** A control holds the keys if it was reached by Tab, and a text field while it is typed in. One worked by the pointer does not. */
export function listenToKeys(stage, actions, signal) {
  let tabbed = false;  // whether the focus was last moved by Tab
  let entered = false;  // whether the text field has had Enter, and no typing since
  const holds = (target, key) => {
    if (target.matches(FIELD)) return !entered || isTyping(key);
    if (target.closest("nav button")) return tabbed && (key === " " || key === "Enter");
    return tabbed && Boolean(target.closest(".gc-sheet"));
  };

  stage.addEventListener("pointerdown", () => (tabbed = entered = false), { capture: true, signal });
  window.addEventListener("keydown", (event) => {
    const { target } = event;
    if (!stage.contains(target) && target !== document.body) return;  // it is for one of JupyterLab's dialogs
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const action = ALWAYS[key] ?? (holds(target, key) ? null : UNLESS_HELD[key]);
    if (key === "Tab") [tabbed, entered] = [true, false];
    else if (key === "Enter") entered = target.matches("input");
    else if (isTyping(key)) entered = false;
    if (!action) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    stage.focus();
    if (stage.classList.contains("gc-blank")) return stage.classList.remove("gc-blank");
    actions[key === " " && event.shiftKey ? "previous" : action]?.();
  }, { capture: true, signal });
}
