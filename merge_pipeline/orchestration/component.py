"""A spec as a Dagster component."""

import dagster as dg

from merge_pipeline.orchestration.build import build_definitions
from merge_pipeline.spec.environment import expand, with_defaults


class MergePipelineComponent(dg.Component, dg.Model, dg.Resolvable):
    """Mounts a merge-pipeline spec, or a folder of them. Paths are relative to this component's folder."""

    spec: str
    store: str | None = None

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        given = self.store and expand(with_defaults(self.store))
        store = given if not given or "://" in given else context.path / given
        return build_definitions(context.path / self.spec, store)
