// The texts that people copy. Each depends only on the chosen wheel and on where the page is served from.

// That address, without a login, query or fragment.
const base = new URL(".", location.href);
base.username = base.password = "";
// With its file name, since a plain S3 address has no directory pages.
const everyBuild = new URL("index.html", base).href;
// pip passes over plain HTTP unless it is told otherwise, or the server is this machine.
const isPlain = base.protocol === "http:" && !/^(localhost|127(\.\d+){3}|\[::1\])$/.test(base.hostname);
const trust = isPlain ? ["--trusted-host", base.host] : [];
// torch has no source release, so this leaves an installer the torch that is there, or an error.
const keepTorch = ["--no-binary", "torch"];

const shellWord = (text) => (/^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);
const shellLine = (...words) => words.map(shellWord).join(" ");
const tomlText = JSON.stringify;
const lines = (...each) => each.filter(Boolean).join("\n");

// A version cannot name a build tag, so a wheel that a later build outranks is named by its address.
function wheelRecipes(wheel, python, isHighestBuild) {
  const links = isHighestBuild && new URL(`${wheel.pair}/${wheel.package}/index.html`, base).href;
  const file = new URL(wheel.href, base).href;
  const pin = links ? `${wheel.package}==${wheel.version}` : `${wheel.package} @ ${file}`;
  const words = [pin, ...(links ? ["--find-links", links] : []), ...keepTorch];
  // The label keeps an installer from taking PyPI's build, which is for another CUDA.
  const torch = wheel.torch + (wheel.torchIndex ? `+${wheel.pair.split("/")[0]}` : "");
  const indexes = [[wheel.package, links], ["torch", wheel.torchIndex]].filter(([, url]) => url);
  const index = (name) => tomlText(`${name}-wheels`);
  const project = `[project]\nname = "my-project"\nversion = "0.1.0"\nrequires-python = "==${python}.*"`;
  const dependencies = (torchVersion) => `dependencies = [${tomlText(pin)}, ${tomlText(`torch==${torchVersion}`)}]`;
  return {
    pip: shellLine("pip", "install", ...words, ...trust),
    uv: shellLine("uv", "pip", "install", ...words),
    requirements: lines(
      links && `--find-links ${links.replaceAll("'", "%27")}`,
      // As an index, PyTorch's would hide PyPI's newer copies of common packages from uv.
      wheel.torchIndex && `--find-links ${wheel.torchIndex}/torch/`,
      trust.join(" "),
      `torch==${torch}`,
      pin,
    ),
    pyproject: lines(
      project,
      dependencies(wheel.torch),
      indexes.length && "[tool.uv.sources]",
      ...indexes.map(([name]) => `${tomlText(name)} = { index = ${index(name)} }`),
      ...indexes.map(([name, url]) =>
        lines("[[tool.uv.index]]", `name = ${index(name)}`, `url = ${tomlText(url)}`, url === links && 'format = "flat"', "explicit = true"),
      ),
    ),
    poetry: lines(
      project,
      dependencies(torch),
      indexes.length && "[tool.poetry.dependencies]",
      ...indexes.map(([name]) => `${tomlText(name)} = { source = ${index(name)} }`),
      ...indexes.map(([name, url]) =>
        lines("[[tool.poetry.source]]", `name = ${index(name)}`, `url = ${tomlText(url)}`, 'priority = "explicit"'),
      ),
    ),
    dependent: lines(
      "# In your package's pyproject.toml. With no label, it allows every build.",
      `dependencies = [${tomlText(`${wheel.package}>=${wheel.release}`)}]`,
      "# Your users install torch, and then run:",
      `# ${shellLine("pip", "install", "my-project", "--find-links", everyBuild, ...keepTorch, ...trust)}`,
    ),
  };
}

function packageRecipes(name, release, source) {
  const folder = source.subdirectory === "." ? [] : ["--subdirectory", source.subdirectory];
  return {
    torchmatrix: shellLine("torchmatrix", "install", release ? `${name}==${release}` : name, "--index", base.href),
    anyTorch: shellLine("pip", "install", name, "--find-links", everyBuild, ...keepTorch, ...trust),
    build: shellLine("torchmatrix", "install", "--from", source.project ?? `PATH/TO/${name}`, ...folder),
  };
}
