"""The partitioned assets: datasets, networks and ensembles."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import dagster as dg

from bdl_assets.defs import events
from bdl_assets.defs.deployment import Deployment
from bdl_assets.defs.events import (
    BACKFILL,
    asset_key,
    check_result,
    check_specs,
    observe,
    record,
    recorded_versions,
)
from bdl_assets.defs.pool import Terminal
from bdl_assets.defs.status import WHOLE_STUDY
from bdl_assets.nets.architecture import Architecture
from bdl_assets.pipeline.checks import dataset_checks_of, realised_snr
from bdl_assets.pipeline.datasets import make_datasets, replicates_by_label
from bdl_assets.pipeline.fit import fit_architectures
from bdl_assets.pipeline.partitions import datasets_id, scores_by_dataset
from bdl_assets.pipeline.rounds import train_rounds
from bdl_assets.pipeline.score import score_ensembles
from bdl_assets.store.layout import Layout
from bdl_assets.study.definition import Selection, Study

DATASETS = "bdl/datasets"  # the tag of a run that is for some datasets only, as a JSON list


def _partitioned(
    study: Study, *path: str, step: dict[str, Any], checks: Sequence[str] = (), **spec: Any
) -> Callable:
    # Skippable, because the body records its partitions by itself and yields no output.
    return dg.multi_asset(
        name=events.op_name(study, *path),
        specs=[
            dg.AssetSpec(
                asset_key(study, *path), group_name=events.group_name(study), skippable=True, **spec
            )
        ],
        backfill_policy=dg.BackfillPolicy.single_run(),
        **step,
        check_specs=check_specs(asset_key(study, *path), checks),
    )


def datasets_asset(study: Study, deployment: Deployment) -> dg.AssetsDefinition:
    checks = dataset_checks_of(study)

    @_partitioned(
        study,
        "datasets",
        step=deployment.step(trains=False),
        description="The points of every replicate and split. In a backfill, the partitions"
        " that are selected here are the only datasets that are trained on.",
        partitions_def=events.dataset_partitions(study),
        kinds={"numpy"},
        checks=checks,
    )
    def datasets(context: dg.AssetExecutionContext) -> Iterator[Any]:
        warehouse, _ = deployment.resources_of(context)
        labels = _chosen_keys(context)
        current, layout = warehouse.open(study, replace_results=False)
        for partition in make_datasets(current, labels, layout):
            record(context, layout, partition)
        if checks:
            yield check_result(realised_snr(current, layout))

    return datasets


def networks_asset(
    study: Study, method: str, terminal: Terminal, deployment: Deployment
) -> dg.AssetsDefinition:
    @_partitioned(
        study,
        method,
        "networks",
        step=deployment.step(trains=True),
        description="An architecture's weights for all variants and replicates. It trains on every"
        " dataset, unless the same backfill selects some partitions of `datasets`.",
        partitions_def=events.network_partitions(study, method),
        deps=[
            dg.AssetDep(asset_key(study, "datasets"), partition_mapping=dg.AllPartitionMapping())
        ],
        kinds={"safetensors"},
    )
    def networks(context: dg.AssetExecutionContext) -> Iterator[Any]:
        warehouse, compute = deployment.resources_of(context)
        architectures = [Architecture.parse(key) for key in _chosen_keys(context)]
        terminal.take_turn(context, Layout.at(warehouse.folder))
        (current, layout), runner = warehouse.open(study), compute.runner()
        datasets = _draw_selected_datasets(context, current, layout)
        current, _ = train_rounds(study, layout, runner, datasets, {method: architectures})
        work = current, method, architectures, layout, runner, terminal.advance, datasets
        # In a run of the whole study, its ensembles follow.
        for partition in fit_architectures(*work, score_too=WHOLE_STUDY in context.run.tags):
            record(context, layout, partition)
        yield from ()

    return networks


def ensembles_asset(
    study: Study, method: str, terminal: Terminal, deployment: Deployment
) -> dg.AssetsDefinition:
    networks_key = asset_key(study, method, "networks")

    @_partitioned(
        study,
        method,
        "ensembles",
        step=deployment.step(trains=True),
        description="The model G(width, depth, members), with its test scores by dataset. It first"
        " trains the networks that it lacks.",
        partitions_def=events.ensemble_partitions(study, method),
        deps=[networks_key],
        kinds={"parquet"},
    )
    def ensembles(context: dg.AssetExecutionContext) -> Iterator[Any]:
        warehouse, compute = deployment.resources_of(context)
        wanted: dict[Architecture, list[int]] = {}
        for key, size in sorted(key.split("|") for key in _chosen_keys(context)):
            wanted.setdefault(Architecture.parse(key), []).append(int(size.removeprefix("m")))
        terminal.take_turn(context, Layout.at(warehouse.folder))
        (current, layout), runner = warehouse.open(study), compute.runner()
        datasets = _draw_selected_datasets(context, current, layout)
        current, _ = train_rounds(study, layout, runner, datasets, {method: wanted})
        work = current, method, wanted, layout, runner, terminal.advance, datasets
        recorded = recorded_versions(context.instance, networks_key)
        for partition in fit_architectures(*work, retry=False):
            unseen = partition.complete and recorded.get(partition.key[0]) != partition.content_id
            if unseen or partition.metadata["trained_now"]:
                record(context, layout, partition, networks_key)
        for partition in score_ensembles(*work):
            record(context, layout, partition)
        if datasets is not None:  # the UI shows no metadata for a partition that is still missing
            for partition in scores_by_dataset(current, method, datasets, layout):
                observe(context, layout, partition, asset_key(study, "datasets"))
        yield from ()

    return ensembles


def _chosen_keys(context: dg.AssetExecutionContext) -> Sequence[str]:
    """The run's partitions. Fails if an edit has put others among those that were chosen.

    A run names only the ends of its range, and reads the study's file anew. Dagster has given a
    status to each partition that the range held at the launch.
    """
    keys, partitions = context.partition_keys, context.assets_def.partitions_def
    if partitions and len(keys) > 1 and WHOLE_STUDY not in context.run.tags:
        shown = context.instance.get_status_by_partition(context.asset_key, keys, partitions)
        if shown and (added := [key for key in keys if not shown[key]]):
            raise dg.Failure(
                f"The study now has the partition {added[0]}, which was not chosen for this run."
                " Press Reload definitions, and choose again.",
                allow_retries=False,
            )
    return keys


def _draw_selected_datasets(
    context: dg.AssetExecutionContext, study: Study, layout: Layout
) -> Selection:
    """The datasets that a run is for. Those that Dagster has not seen are drawn and recorded."""
    asset, selected = asset_key(study, "datasets"), _selected_datasets(context, study)
    recorded = recorded_versions(context.instance, asset)
    unseen = [
        label
        for label, replicates in replicates_by_label(study).items()
        if (selected is None or label in selected)
        and recorded.get(label) != datasets_id(replicates)
    ]
    for partition in make_datasets(study, unseen, layout):
        record(context, layout, partition, asset)
    return selected


def _selected_datasets(context: dg.AssetExecutionContext, study: Study) -> Selection:
    """Those of `bdl run --dataset`, or the partitions of `datasets` that its backfill targets."""
    tags, asset = context.run.tags, asset_key(study, "datasets")
    if DATASETS in tags:
        return frozenset(json.loads(tags[DATASETS]))
    backfill = context.instance.get_backfill(tags[BACKFILL]) if BACKFILL in tags else None
    if not backfill or asset not in (backfill.asset_selection or ()):
        return None
    target = backfill.get_asset_backfill_data(context.repository_def.asset_graph).target_subset
    return frozenset(target.get_partitions_subset(asset).get_partition_keys())
