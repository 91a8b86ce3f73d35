def _pkg_resources():
    """The real module where setuptools still has it, or else the parts that packages use to look at themselves."""
    import importlib
    import os
    from types import SimpleNamespace

    try:
        return importlib.import_module("pkg_resources")
    except ImportError:
        from importlib import metadata

    def get_distribution(name):
        found = metadata.distribution(name)
        return SimpleNamespace(version=found.version, project_name=found.name, location=str(found.locate_file("")))

    def resource_filename(module, name):
        return os.path.join(os.path.dirname(importlib.import_module(module).__file__), *name.split("/"))

    def resource_string(module, name):
        with open(resource_filename(module, name), "rb") as file:
            return file.read()

    def parse_version(text):
        from torch._vendor.packaging.version import Version

        return Version(text)

    return SimpleNamespace(
        DistributionNotFound=metadata.PackageNotFoundError,
        get_distribution=get_distribution,
        parse_version=parse_version,
        resource_filename=resource_filename,
        resource_string=resource_string,
    )
