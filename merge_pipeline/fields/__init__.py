"""One class for each type of field. base.py says what a type must know, and types/ has them all."""

import importlib
import pkgutil

from merge_pipeline.fields import types

# A class enters itself in `base.TYPES`, so a new file needs no mention anywhere else.
for module in pkgutil.iter_modules(types.__path__):
    importlib.import_module(f"{types.__name__}.{module.name}")
