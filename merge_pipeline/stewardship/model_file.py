"""Writing the models of similarity tiers to a file."""

import os
import shutil
import uuid
from collections.abc import Sequence
from pathlib import Path

import yaml

from merge_pipeline.errors import MergeError
from merge_pipeline.fields.comparing import LEVELS
from merge_pipeline.spec.weights import TierModel, load_models

_LEGEND = f"""\
# A field has bits for each level:
# {", ".join(LEVELS)}.
# A pattern has two numbers: the likely pairs that differ on its fields, and the strangers among them.
"""
_OF_TAUGHT = "# `taught` has the bits that a steward's answers add: to any pair, and by a field's level and words.\n"


def models_in(path: Path) -> list[TierModel]:
    """Of a file that is about to be replaced. It is an error if that holds anything else."""
    try:
        return load_models(path) if path.exists() else []
    except MergeError:
        raise MergeError(f"{path} exists, and is not a model. Move it, or name another file.") from None


def add_models(path: Path, models: Sequence[TierModel], title: str) -> None:
    """Each takes the place of the file's model for the same fields. Those for other fields stay."""
    replaced = [set(model.similar) for model in models]
    write_models(path, [*(one for one in models_in(path) if set(one.similar) not in replaced), *models], title)


def write_models(path: Path, models: Sequence[TierModel], title: str) -> None:
    """A run that reads the file meanwhile gets the old one or the new one, and never a part."""
    data = [model.model_dump(mode="json", exclude_defaults=True) for model in models]
    heading = f"# {title}\n{_LEGEND}" + _OF_TAUGHT * any(model.taught for model in models)
    text = heading + yaml.safe_dump(data, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120)
    target = path.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.yaml")
    try:
        draft.write_text(text, encoding="utf-8")
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)
    except OSError as error:
        raise MergeError(f"{path} cannot be written: {error.strerror}.") from None
    finally:
        draft.unlink(missing_ok=True)
