"""YAML to frozen, validated models. Their attribute docstrings are what editors show."""

from merge_pipeline.spec.load import load_spec
from merge_pipeline.spec.merge import Merge
from merge_pipeline.spec.models import Spec
from merge_pipeline.spec.rules import Rule
from merge_pipeline.spec.sources import Field, Source

__all__ = ["Field", "Merge", "Rule", "Source", "Spec", "load_spec"]
