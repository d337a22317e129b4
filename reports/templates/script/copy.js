// A button that copies the text beside it.

/** @type {(shown: HTMLElement) => HTMLButtonElement} */
export function copyButton(shown) {
  const button = Object.assign(document.createElement("button"), { className: "copy", ariaLive: "polite", textContent: "Copy" });
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(shown.textContent);
      button.textContent = "Copied";
    } catch {
      // A page that came over plain HTTP, or stands in a frame, has no clipboard.
      getSelection()?.selectAllChildren(shown);
      button.textContent = "Selected";
    }
  });
  return button;
}
