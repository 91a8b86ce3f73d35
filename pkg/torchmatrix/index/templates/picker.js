"use strict";
const element = (id) => document.getElementById(id);
const { wheels, gpus } = JSON.parse(element("data").textContent);

// Where this page is served from, without a login, query or fragment.
const base = new URL(".", location.href);
base.username = base.password = "";

const shellWord = (text) => (/^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);
const shellLine = (...words) => words.map(shellWord).join(" ");
const tomlText = JSON.stringify;
const newestFirst = (a, b) => b.localeCompare(a, "en", { numeric: true });

// Fills a menu from the wheels that are left, keeps its choice if it can, and returns the wheels that match.
function narrow(id, left, valuesOf, order) {
  const menu = element(id);
  const values = [...new Set(left.flatMap(valuesOf))].sort(order);
  const kept = values.includes(menu.value) ? menu.value : values[0];
  menu.replaceChildren(...values.map((value) => new Option(value, value, false, value === kept)));
  return left.filter((wheel) => [valuesOf(wheel)].flat().includes(kept));
}

function commands(wheel, isHighestBuild) {
  const links = new URL(`${wheel.pair}/${wheel.package}/index.html`, base).href;
  const file = `${new URL(wheel.url, base).href}#sha256=${wheel.sha256}`;
  // A version cannot name a build tag, so a wheel that a later build outranks is named by its address.
  const pin = isHighestBuild ? `${wheel.package}==${wheel.version}` : `${wheel.package} @ ${file}`;
  // torch has no source release, so --no-binary leaves an installer the torch that is there, or an error.
  const words = [pin, ...(isHighestBuild ? ["--find-links", links] : []), "--no-binary", "torch"];
  // pip passes over plain HTTP unless it is told otherwise, or the server is this machine.
  const isPlain = base.protocol === "http:" && !/^(localhost|127(\.\d+){3}|\[::1\])$/.test(base.hostname);
  const indexes = [
    ...(isHighestBuild ? [[wheel.package, links, 'format = "flat"\n']] : []),
    ...(wheel.torchIndex ? [["torch", wheel.torchIndex, ""]] : []),
  ];
  const pyproject = [
    `[project]\nname = "my-project"\nversion = "0.1.0"\nrequires-python = "==${element("python").value}.*"`,
    `dependencies = [${tomlText(pin)}, ${tomlText(`torch==${wheel.torch}`)}]`,
    ...(indexes.length ? ["[tool.uv.sources]"] : []),
    ...indexes.map(([name]) => `${tomlText(name)} = { index = ${tomlText(`${name}-wheels`)} }`),
    ...indexes.map(
      ([name, url, more]) => `[[tool.uv.index]]\nname = ${tomlText(`${name}-wheels`)}\nurl = ${tomlText(url)}\n${more}explicit = true`,
    ),
  ];
  return {
    pip: shellLine("pip", "install", ...words, ...(isPlain ? ["--trusted-host", base.host] : [])),
    uv: shellLine("uv", "pip", "install", ...words),
    pyproject: pyproject.join("\n"),
  };
}

function update() {
  let left = narrow("package", wheels, (wheel) => wheel.package);
  left = narrow("torch", left, (wheel) => wheel.torch, newestFirst);
  left = narrow("cuda", left, (wheel) => wheel.cuda, newestFirst);
  left = narrow("python", left, (wheel) => wheel.pythons, newestFirst);
  left = narrow("release", left, (wheel) => wheel.release, () => 0);
  const gpu = element("gpu").value;
  const wheel = left.find((each) => !gpu || each.gpus[gpu]);
  const others = wheels.filter((each) => each.package === element("package").value && each.gpus[gpu]);
  const pairs = new Set(others.map((each) => `${each.release} for torch ${each.torch} with CUDA ${each.cuda}`));
  element("answer").className = wheel ? "" : "none";
  element("answer").textContent = wheel
    ? (wheel.gpus[gpu] ?? wheel.needs)
    : `No wheel for this choice runs on ${gpu}. ${pairs.size ? `These do: ${[...pairs].join("; ")}.` : "Nor does any other."}`;
  element("commands").hidden = !wheel;
  const texts = wheel ? commands(wheel, wheel === left.find((each) => each.version === wheel.version)) : {};
  // Left to itself, it takes the newest final release that fits.
  const pin = element("release").length > 1 ? `==${element("release").value}` : "";
  texts.torchmatrix = shellLine("torchmatrix", "install", element("package").value + pin, "--index", base.href);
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
update();
