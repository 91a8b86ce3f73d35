class _Imp:
    """The functions of the module imp, which Python 3.12 removed."""

    PY_SOURCE, C_EXTENSION, PKG_DIRECTORY = 1, 3, 5

    @staticmethod
    def load_source(name, pathname, file=None):
        from importlib.machinery import SourceFileLoader

        return _Imp._load(SourceFileLoader(name, pathname))

    @staticmethod
    def load_dynamic(name, pathname, file=None):
        from importlib.machinery import ExtensionFileLoader

        return _Imp._load(ExtensionFileLoader(name, pathname))

    @staticmethod
    def find_module(name, path=None):
        from importlib.machinery import ExtensionFileLoader, PathFinder

        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.origin is None:
            raise ImportError("No module named " + repr(name), name=name)
        if spec.submodule_search_locations:
            return None, spec.submodule_search_locations[0], ("", "", _Imp.PKG_DIRECTORY)
        if isinstance(spec.loader, ExtensionFileLoader):
            return open(spec.origin, "rb"), spec.origin, (".so", "rb", _Imp.C_EXTENSION)
        return open(spec.origin), spec.origin, (".py", "r", _Imp.PY_SOURCE)

    @staticmethod
    def load_module(name, file, pathname, description):
        if description[2] == _Imp.C_EXTENSION:
            return _Imp.load_dynamic(name, pathname)
        return _Imp.load_source(name, pathname + "/__init__.py" * (description[2] == _Imp.PKG_DIRECTORY))

    @staticmethod
    def new_module(name):
        import types

        return types.ModuleType(name)

    @staticmethod
    def reload(module):
        import importlib

        return importlib.reload(module)

    @staticmethod
    def _load(loader):
        import sys
        from importlib.util import module_from_spec, spec_from_file_location

        module = module_from_spec(spec_from_file_location(loader.name, loader.path, loader=loader))
        sys.modules[loader.name] = module
        loader.exec_module(module)
        return module
