"""A spec as a Dagster component."""

import dagster as dg

from merge_pipeline.orchestration.build import build_definitions


class MergePipelineComponent(dg.Component, dg.Model, dg.Resolvable):
    """Mounts a merge-pipeline spec, or a folder of them. Paths are relative to this component's folder."""

    spec: str
    store: str | None = None

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        store = self.store if not self.store or "://" in self.store else context.path / self.store
        return build_definitions(context.path / self.spec, store)
