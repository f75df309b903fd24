import dagster as dg
import pytest

from bdl_assets.defs.build import definitions_of
from bdl_assets.library import preset, preset_names
from bdl_assets_tests.studies import OF_METHODS, small_study

FIGURES = [
    f"figures/{name}"
    for name in (
        "verdicts", "l1_heatmaps", "ood_l1_landscape", "ood_bd_landscape", "width_breakdown",
        "ensemble_size", "ensemble_law", "frontier", "best_depth", "recovered_order", "fits",
        "what_to_build", *(name for name in OF_METHODS if name != "depth_by_method"),
    )
]  # fmt: skip
METHODS = ("mc_dropout", "laplace", "gaussian_process")


def graph_of(*studies):
    definitions = definitions_of(studies)
    dg.Definitions.validate_loadable(definitions)
    return definitions.resolve_asset_graph()


def test_the_asset_graph_is_as_published(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    parents = {
        "/".join(node.key.path[1:]): {"/".join(key.path[1:]) for key in node.parent_keys}
        for node in graph_of(preset("quick")).asset_nodes
    }
    assert parents == {
        "datasets": set(),
        **{f"{method}/networks": {"datasets"} for method in METHODS},
        **{f"{method}/ensembles": {f"{method}/networks"} for method in METHODS},
        "metrics": {f"{method}/ensembles" for method in METHODS},
        "optimality": {"metrics"},
        **{figure: {"metrics", "optimality"} for figure in FIGURES},
        "report": set(FIGURES),
    }
    assert not list(tmp_path.iterdir())


def test_partitions_are_keyed_as_published():
    graph = graph_of(preset("quick"))
    datasets, networks, ensembles = (
        graph.get(dg.AssetKey.from_user_string(f"quick/{name}"))
        for name in ("datasets", "mc_dropout/networks", "mc_dropout/ensembles")
    )
    assert "poly03-gaussian-20db" in datasets.partitions_def.get_partition_keys()
    assert "w0040-d03" in networks.partitions_def.get_partition_keys()
    assert "w0040-d03|m005" in ensembles.partitions_def.get_partition_keys()
    assert networks.pools == {"gpu"}
    upstream = graph.get_partition_mapping(ensembles.key, networks.key)
    assert isinstance(upstream, dg.MultiToSingleDimensionPartitionMapping)


def test_the_presets_and_lookalike_names_load_together():
    studies = [*map(preset, preset_names()), small_study(name="a-b"), small_study(name="a_b")]
    keys = graph_of(*studies).get_all_asset_keys()
    assert {key.path[0] for key in keys} == {study.name for study in studies}


@pytest.mark.filterwarnings("ignore:Parameter `include_sources`")
def test_tags_tell_ones_own_studies_from_the_presets_and_groups_stay():
    graph = graph_of(preset("quick"), small_study(name="my-study"))

    def selected(selection):
        return dg.AssetSelection.from_string(selection).resolve(graph)

    quick = {key for key in graph.get_all_asset_keys() if key.path[0] == "quick"}
    assert selected("tag:preset") == selected("group:quick") == quick
    assert selected("tag:mine") == selected("group:my_study") == graph.get_all_asset_keys() - quick
