def _parse_requirements(filename, *_, **__):
    """The lines of a requirements file, as pip's own parser once gave them."""
    from types import SimpleNamespace

    with open(filename, encoding="utf-8-sig") as file:
        lines = [line.partition(" #")[0].strip() for line in file]
    return [SimpleNamespace(req=line, requirement=line) for line in lines if line and line[0] not in "#-"]
