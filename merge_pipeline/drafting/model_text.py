"""The weights that a day learned, as a file for a tier's `model`."""

import datetime as dt
from collections.abc import Sequence

import yaml

from merge_pipeline.spec.weights import LEVELS, TierModel


def model_text(models: Sequence[TierModel], day: dt.date) -> str:
    data = [model.model_dump(mode="json", exclude_none=True) for model in models]
    heading = f"# Weights learned from {day}. A field has bits for each level:\n# {', '.join(LEVELS)}.\n"
    return heading + yaml.safe_dump(data, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120)
