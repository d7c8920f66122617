// Sees that keys reach the view, wherever the last click left the focus.

function viewElement() {
  return /** @type {HTMLElement | null} */ (document.querySelector(".stage [tabindex='0']"));
}

export function focusView() {
  viewElement()?.focus({ preventScroll: true });
}

/** Whether a picker is being worked with the arrow keys, and so must keep the focus. */
let steppingPicker = false;

/** @param {(event: KeyboardEvent) => void} onShortcut gets the keys that no control takes */
export function routeKeys(onShortcut) {
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
    if (!(target instanceof Element) || target.closest("input, dialog")) return;
    if (target.closest("select")) {
      steppingPicker = key.length > 1 || key === " ";
      if (steppingPicker) return;
      event.preventDefault();
      focusView();
    }
    const view = viewElement();
    if (!key.startsWith("Arrow") || !view || target === view) return onShortcut(event);
    event.preventDefault();
    focusView();
    view.dispatchEvent(new KeyboardEvent("keydown", { key, cancelable: true }));
  });
  addEventListener("keyup", () => {
    steppingPicker = false;
  });
  addEventListener(
    "change",
    ({ target }) => target instanceof HTMLSelectElement && !steppingPicker && focusView(),
    true,
  );
}
