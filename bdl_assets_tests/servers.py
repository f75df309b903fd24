"""A running Dagster, as tests reach it through GraphQL and its instance."""

import json
import subprocess
import urllib.request
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import dagster as dg

from bdl_assets.store.shards import read_table
from bdl_assets_tests.processes import wait_until

BACKFILL = """mutation {
    launchPartitionBackfill(backfillParams: {assetSelection: [%s], partitionNames: %s}) {
        ... on LaunchBackfillSuccess { backfillId } ... on PythonError { message }
} }"""
STATS = """{ assetNodeOrError(assetKey: {path: %s}) {
    ... on AssetNode { partitionStats { numMaterialized } }
} }"""
RELOAD = "mutation { reloadWorkspace { __typename } }"
# Each of Dagster's processes would spend half its start in the garbage collector.
SITECUSTOMIZE = "import atexit, gc\ngc.set_threshold(1_000_000)\natexit.register(gc.freeze)\n"


def ask(port, query):
    body, headers = json.dumps({"query": query}).encode(), {"Content-Type": "application/json"}
    request = urllib.request.Request(f"http://127.0.0.1:{port}/graphql", body, headers)
    with suppress(OSError):
        return json.load(urllib.request.build_opener(NO_PROXY).open(request))["data"]


NO_PROXY = urllib.request.ProxyHandler({})


@dataclass
class Server:
    folder: Path
    port: int
    process: subprocess.Popen
    instance: dg.DagsterInstance

    @property
    def warehouse(self):
        return self.folder / "warehouse"

    def until(self, condition):
        return wait_until(condition, self.process, seconds=900, pause=0.5)

    def loaded(self):
        self.until(lambda: (ask(self.port, "{ assetNodes { id } }") or {}).get("assetNodes"))
        return self

    def reload(self):
        assert ask(self.port, RELOAD)["reloadWorkspace"]["__typename"] == "Workspace"

    def succeeded(self, **tags):
        assert not self.instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE]))
        tags = {f"dagster/{name}": value for name, value in tags.items()}
        return self.instance.get_runs(
            dg.RunsFilter(statuses=[dg.DagsterRunStatus.SUCCESS], tags=tags)
        )

    def backfill(self, assets, partitions):
        """Launches it as the UI's dialog does, and waits for its end."""
        keys = ", ".join(f"{{path: {json.dumps(asset.split('/'))}}}" for asset in assets)
        launched = ask(self.port, BACKFILL % (keys, json.dumps(partitions)))
        backfill = launched["launchPartitionBackfill"]["backfillId"]
        self.until(lambda: self.instance.get_backfill(backfill).status.value != "REQUESTED")
        assert self.instance.get_backfill(backfill).status.value == "COMPLETED_SUCCESS"
        return backfill

    def materialised(self, asset):
        """The number of partitions that the UI shows in green."""
        found = ask(self.port, STATS % json.dumps(asset.split("/")))
        return found["assetNodeOrError"]["partitionStats"]["numMaterialized"]

    def fits_trained(self, architecture):
        shards = self.warehouse.glob(f"shards/fits/mc_dropout/{architecture}/*.parquet")
        return sum(read_table(path).num_rows for path in shards)
