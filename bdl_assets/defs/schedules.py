"""Reruns that add knowledge. Both start switched off, and serve every study that was run."""

from collections.abc import Iterator

import dagster as dg

from bdl_assets.defs.deployment import Deployment
from bdl_assets.defs.jobs import request
from bdl_assets.kinds import KINDS
from bdl_assets.pipeline.growth import is_due
from bdl_assets.reporting.kind import kind_named
from bdl_assets.store.manifest import readable_manifests

Requests = Iterator[dg.RunRequest | dg.SkipReason]


def nightly_schedule(job: dg.JobDefinition, deployment: Deployment) -> dg.ScheduleDefinition:
    @dg.schedule(name=f"{deployment.prefix}nightly_replicates", job=job, cron_schedule="0 2 * * *")
    def nightly_replicates() -> Requests:
        """Adds replicates where verdicts are inconclusive, up to each study's max_replicates."""
        layout = deployment.layout
        capped = [study for study in readable_manifests(layout) if len(study.looks) > 1]
        due = [
            study.name for study in capped if is_due(study, kind_named(study.kind, KINDS), layout)
        ]
        yield from (request(job, name) for name in due)
        if not due:
            yield dg.SkipReason(
                "Every verdict is settled, or at its study's max_replicates."
                if capped
                else "No study that was run sets max_replicates, the cap that holds the error rate."
            )

    return nightly_replicates


def weekly_schedule(job: dg.JobDefinition, deployment: Deployment) -> dg.ScheduleDefinition:
    @dg.schedule(name=f"{deployment.prefix}weekly_reproduction", job=job, cron_schedule="0 4 * * 0")
    def weekly_reproduction() -> Requests:
        """Trains a sample of each study's fits again, and fails where they do not reproduce."""
        names = [study.name for study in readable_manifests(deployment.layout) if study.methods]
        yield from (request(job, name) for name in names)
        if not names:
            yield dg.SkipReason("No study has been run.")

    return weekly_reproduction
