"""`bdl status`, `bdl verify`, `bdl gc` and `bdl rebuild`."""

from collections import Counter

import click

from bdl_assets.cli.options import warehouse_option
from bdl_assets.cli.output import echo_table
from bdl_assets.core.errors import InputError
from bdl_assets.core.formatting import format_bytes


@click.command()
@warehouse_option
def status(warehouse: str | None) -> None:
    """Show how far each study has got, and the disk in use."""
    from bdl_assets.store.activity import anyone_at_work
    from bdl_assets.store.failures import last_failure
    from bdl_assets.store.inventory import progress_of, size_of, state_of
    from bdl_assets.store.layout import FORMAT, Layout
    from bdl_assets.store.manifest import manifest_of, study_names

    layout, rows, faults = Layout.at(warehouse), [], []
    if not layout.exists:
        click.echo(f"There are no results in {layout.root} yet. Start with `bdl run`.")
        return
    for name in study_names(layout):
        try:
            progress = progress_of(layout, study := manifest_of(layout, name))
        except InputError as error:
            faults.append(f"{name}: {error}")
            continue
        report = layout.report(name)
        counts = Counter(row["dataset"] for row in study.datasets).values()
        ends = sorted({end(counts, default=study.study["replicates"]) for end in (min, max)})
        rows.append(
            (
                name,
                state_of(layout, study, progress),
                " to ".join(map(str, ends)),
                progress.planned,
                progress.trained,
                progress.scored,
                layout.relative(report) if report.exists() else "none",
            )
        )
    work = "A run is at work." if anyone_at_work(layout) else "No run is at work."
    click.echo(f"{layout.root}, format {FORMAT}. {work}\n")
    echo_table(["study", "state", "replicates", "fits", "trained", "scored", "report"], rows)
    for name, *_ in rows:
        if (cause := last_failure(layout, name)) is not None:
            click.echo(f"\nThe last run of {name} failed, and its results are older: {cause}")
    parts = ("shards", layout.database.name, "cache", "reports", "models", "dagster")
    sizes = [f"{part} {format_bytes(size_of(layout.root / part))}" for part in parts]
    click.echo(f"\nDisk: {', '.join(sizes)}.")
    if faults:
        raise InputError("\n".join(faults))


@click.command()
@warehouse_option
def verify(warehouse: str | None) -> None:
    """Check every shard, model and the database for damage.

    A damaged shard is named and set aside, and its study's next run computes it again. Exits with
    1 if anything is damaged or was deleted. A read-only warehouse is checked and left as it is.
    """
    from bdl_assets.core.ownership import model_files
    from bdl_assets.models.formats import folder
    from bdl_assets.store.inventory import progress_of
    from bdl_assets.store.layout import Layout
    from bdl_assets.store.manifest import manifests, study_names
    from bdl_assets.store.verify import database_is_sound, deleted_results, verify_shards

    layout = Layout.at(warehouse).require()
    verified = verify_shards(layout)
    faults = [f"{path} is {fault}." for path, fault in verified.faults.items()]
    for model in filter(model_files, map(layout.model, study_names(layout))):
        try:
            folder.load(model)
        except InputError:
            faults.append(f"{model} is damaged.")
    databases = [path for path in (layout.database, layout.snapshot) if path.exists()]
    damaged = [path for path in databases if not database_is_sound(path)]
    if not faults and (sound := [path for path in databases if path not in damaged]):
        faults += deleted_results(layout, sound[-1])
    if faults:
        faults.append("Run the studies again, from their files: they compute only what is lost.")
    incomplete = [
        f"{study.name} is incomplete. Run it again to do the rest."
        for study in (() if faults else manifests(layout))
        if not progress_of(layout, study).complete
    ]
    faults += [f"{path} is damaged. `bdl rebuild` makes it again." for path in damaged]
    click.echo(
        "\n".join(
            [f"Checked {verified.checked:,} shards.", *(faults or ["All are sound."]), *incomplete]
        )
    )
    raise SystemExit(1 if faults else 0)


@click.command()
@click.option("--delete", is_flag=True, help="Delete the files. Without it, they are only shown.")
@click.option(
    "--forget",
    metavar="STUDY",
    multiple=True,
    help="Take this study out of the warehouse too, with its report and model.",
)
@warehouse_option
def gc(delete: bool, forget: tuple[str, ...], warehouse: str | None) -> None:
    """Show, or delete, the files that no study needs."""
    from bdl_assets.kinds import KINDS
    from bdl_assets.pipeline.stages import write_index
    from bdl_assets.store.garbage import collect
    from bdl_assets.store.layout import Layout
    from bdl_assets.store.publish import publish

    layout = Layout.at(warehouse).require()
    garbage = collect(layout, forget, delete=delete)
    if not garbage:
        click.echo("Every file is needed.")
        return
    rows = [(kind, size, layout.relative(path)) for path, (kind, size) in garbage.items()]
    echo_table(["kind", "bytes", "path"], rows)
    total = format_bytes(sum(size for _, size in garbage.values()))
    if not delete:
        click.echo(f"\nNothing was deleted. Add --delete to free {total}.")
        return
    click.echo(f"\nDeleted {total}.")
    if forget:
        publish(layout)
        write_index(layout, KINDS)


@click.command()
@warehouse_option
def rebuild(warehouse: str | None) -> None:
    """Build the DuckDB file afresh from the shards. Nothing is trained."""
    from bdl_assets.store.layout import Layout
    from bdl_assets.store.publish import publish

    layout = Layout.at(warehouse).require()
    publish(layout, afresh=True)
    click.echo(layout.database)
