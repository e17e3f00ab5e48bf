"""YAML to frozen, validated models."""

from merge_pipeline.spec.load import load_spec
from merge_pipeline.spec.models import Field, Merge, Source, Spec
from merge_pipeline.spec.rules import Rule

__all__ = ["Field", "Merge", "Rule", "Source", "Spec", "load_spec"]
