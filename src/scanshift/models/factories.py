"""Importing the module of a user's factory, as its files are now."""

import importlib
import sys
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, FileFinder, SourceFileLoader
from types import CodeType, ModuleType

from scanshift.base.watch import refuse_if_changed
from scanshift.study.networks import INSTALLED, factory_files, module_file, split_factory


class _FromSource(SourceFileLoader):
    """Python would trust its bytecode for a file that was edited to the same size and second."""

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)


def _forget_namesake(module: str, folder: str) -> None:
    """Two factories in different folders may both be called `model`."""
    source, known = module_file(module, folder) if folder else None, sys.modules.get(module)
    if source and known and getattr(known, "__file__", None) != str(source):
        package = module.partition(".")[0]
        for name in [name for name in sys.modules if name.partition(".")[0] == package]:
            del sys.modules[name]


def import_factory(factory: str) -> ModuleType:
    folder, module, _ = split_factory(factory)
    if folder and sys.path[0] != folder:
        sys.path.insert(0, folder)
    _forget_namesake(module, folder)
    files = factory_files(factory)
    own = [file for file in files if set(file.parts).isdisjoint(INSTALLED)]  # pip renews the bytecode of the others
    for place in {str(file.parent) for file in own}:
        loaders = (ExtensionFileLoader, EXTENSION_SUFFIXES), (_FromSource, [".py"])
        sys.path_importer_cache[place] = FileFinder(place, *loaders)
    imported = importlib.import_module(module)
    refuse_if_changed(*map(str, files))
    return imported
