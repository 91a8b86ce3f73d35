const element = (id) => document.getElementById(id);
const { gpus, offers, sentences, packages } = JSON.parse(element("data").textContent);
const newestFirst = (a, b) => b.localeCompare(a, "en", { numeric: true });

// The links that installers read, newest first, with one entry for each torch build that a wheel serves.
const wheels = [...element("files").querySelectorAll("a")].flatMap((link) => {
  const [href, version] = [link.getAttribute("href"), link.textContent.split("-")[1]];
  const own = { href, version, release: version.split("+")[0], sha256: href.split("#sha256=")[1] };
  return link.dataset.offers.split(" ").map((number) => ({ ...offers[number], ...own }));
});

// Fills a menu from the wheels that are left, keeps its choice if it can, and returns the wheels that match.
function narrow(id, left, valuesOf, order) {
  const menu = element(id);
  const values = [...new Set(left.flatMap(valuesOf))].sort(order);
  const kept = values.includes(menu.value) ? menu.value : values[0];
  menu.replaceChildren(...values.map((value) => new Option(value, value, false, value === kept)));
  return left.filter((wheel) => [valuesOf(wheel)].flat().includes(kept));
}

function describe(name) {
  const { summary, homepage } = packages[name];
  element("summary").textContent = summary;
  // This link is not in the page as it is served, where installers would take it for a file.
  if (homepage) element("homepage").href = homepage;
  else element("homepage").removeAttribute("href");
  const ranged = wheels.filter((each) => each.package === name && each.range);
  const ranges = new Set(ranged.map((each) => `torch ${each.range} with CUDA ${each.builtCuda}`));
  element("range").textContent = ranges.size
    ? `There are wheels for ${[...ranges].join(", and for ")}. They also serve later releases of torch and of that major version of CUDA, so try "Let torchmatrix choose" first.`
    : "";
}

function update() {
  const all = narrow("package", wheels, (wheel) => wheel.package);
  let left = narrow("torch", all, (wheel) => wheel.torch, newestFirst);
  left = narrow("cuda", left, (wheel) => wheel.cuda, newestFirst);
  left = narrow("python", left, (wheel) => wheel.pythons, newestFirst);
  left = narrow("release", left, (wheel) => wheel.release, () => 0);
  const [name, gpu] = [element("package").value, element("gpu").value];
  const able = left.filter((each) => !gpu || gpu in each.gpus);
  const wheel = able.find((each) => each.builtCuda === each.cuda) ?? able[0];
  const others = all.filter((each) => gpu in each.gpus);
  const pairs = [...new Set(others.map((each) => `${each.release} for torch ${each.torch} with CUDA ${each.cuda}`))];
  const instead = `These do: ${pairs.slice(0, 8).join("; ")}${pairs.length > 8 ? "; and more" : ""}.`;
  element("answer").className = wheel ? "" : "none";
  element("answer").textContent = wheel
    ? `${sentences[wheel.gpus[gpu] ?? wheel.needs]} ${sentences[wheel.note]}`.trim()
    : `No wheel for this choice runs on ${gpu}. ${pairs.length ? instead : "Nor does any other."}`;
  element("commands").hidden = !wheel;
  describe(name);
  const isHighestBuild = wheel === left.find((each) => each.version === wheel?.version);
  // Left to itself, `install` takes the newest final release that fits.
  const release = element("release").length > 1 && element("release").value;
  const texts = {
    ...(wheel && wheelRecipes(wheel, element("python").value, isHighestBuild)),
    ...packageRecipes(name, release, packages[name].source),
  };
  for (const button of document.querySelectorAll("[data-copies]")) {
    // Word by word, so that a line never breaks at the hyphen of a flag.
    const parts = (texts[button.dataset.copies] ?? "").split(/(\s+)/);
    const word = (textContent) => Object.assign(document.createElement("span"), { textContent });
    element(button.dataset.copies).replaceChildren(...parts.map((part) => (part.trim() ? word(part) : part)));
    button.textContent = "Copy";
  }
  for (const row of document.querySelectorAll("[data-sha256]")) {
    row.classList.toggle("chosen", row.dataset.sha256 === wheel?.sha256);
  }
}

async function copy({ target: button }) {
  const text = element(button.dataset.copies);
  getSelection().selectAllChildren(text);
  // The clipboard's own interface is absent over plain HTTP.
  const copied = await navigator.clipboard?.writeText(text.textContent).then(() => true, () => false);
  button.textContent = copied || document.execCommand("copy") ? "Copied" : "Ctrl-C";
}

element("gpu").append(new Option("any", ""));
for (const { arch, family, names } of gpus) {
  const group = Object.assign(document.createElement("optgroup"), { label: `${family} ${arch}` });
  group.append(...[...names, `other ${arch}`].map((name) => new Option(name, arch)));
  element("gpu").append(group);
}
element("choices").addEventListener("change", ({ target }) => {
  // Another package or combination starts from its own newest version.
  if (!["release", "gpu"].includes(target.id)) element("release").replaceChildren();
  update();
});
for (const button of document.querySelectorAll("[data-copies]")) button.addEventListener("click", copy);
element("picker").hidden = !wheels.length;
if (wheels.length) update();
