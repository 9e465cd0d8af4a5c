const search = /** @type {HTMLInputElement} */ (document.getElementById("search"));
search.hidden = false;
search.addEventListener("input", () => {
  const words = search.value.toLowerCase().split(/\s+/);
  for (const row of document.querySelectorAll("tr")) {
    const name = row.dataset.name?.toLowerCase();
    row.hidden = name !== undefined && !words.every((word) => name.includes(word));
  }
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && document.querySelector("aside:target")) location.hash = "closed";
});
