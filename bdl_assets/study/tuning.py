"""The table [tuning]: variants that stand for their candidates, and the rows that choose one."""

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

from bdl_assets.core.errors import InputError
from bdl_assets.core.formatting import listed
from bdl_assets.data.dataset import Dataset
from bdl_assets.data.spec import DataSpec, Replicate
from bdl_assets.study.cells import TUNED, UNTUNED, Design, Variant
from bdl_assets.study.schema import one_or_more, section
from bdl_assets.study.table import TableSpec

TUNING_SECTION = section("TuningSection", settings=(one_or_more(str), ...), untuned=(bool, False))
_UNREAD_ROWS = 8  # test and ood rows, which every dataset has and no trial is scored on


@dataclass(frozen=True)
class TuningReplicate(Replicate):
    """Its number is negative, so it shares no points, weights or drawn signal with the study's."""

    @cached_property
    def sizes(self) -> dict[str, int]:
        return self._small.sizes_of(self.number, self.seed)

    def draw(self) -> Dataset:
        return self._small.draw(self.number, self.seed)

    @property
    def _small(self) -> DataSpec:
        return replace(self.spec, test_size=_UNREAD_ROWS, ood_size=_UNREAD_ROWS)


def with_tuning(
    designs: Sequence[Design], settings: Sequence[str], source: str, *, untuned: bool = False
) -> tuple[Design, ...]:
    """Variants that differ only in these settings become the candidates of one.

    With `untuned`, each such variant of our methods has a twin that keeps the settings' defaults.
    """
    keys = tuple(dict.fromkeys(settings))
    by_method = [variants for design in designs for variants in _by_method(design)]
    for key in keys:
        _check_setting(key, by_method, f'{source}: tuning.settings has "{key}"')

    def tuned(design: Design) -> Design:
        variants = [each for variants in _by_method(design) for each in _merged(variants, keys)]
        if untuned:
            variants += [_untuned(v) for v in variants if v.candidates and not v.is_black_box]
        data = (s.for_tuning(source) if isinstance(s, TableSpec) else s for s in design.data)
        return replace(design, data=tuple(data), variants=tuple(variants))

    return tuple(map(tuned, designs))


def _by_method(design: Design) -> list[list[Variant]]:
    methods = dict.fromkeys(variant.method for variant in design.variants)
    return [[each for each in design.variants if each.method == method] for method in methods]


def _check_setting(key: str, by_method: list[list[Variant]], where: str) -> None:
    if key == "network":
        raise InputError(f"{where}, which cannot be tuned. Leave it out, and it is swept.")
    known = {name.lower() for variants in by_method for name in variants[0].settings}
    if key not in known:
        methods = listed(variants[0].method for variants in by_method)
        guess = "".join(f" Did you mean {m}?" for m in difflib.get_close_matches(key, known, n=1))
        raise InputError(f"{where}, which is no setting of [training] or of {methods}.{guess}")
    if not any(_varying(variants, [key]) for variants in by_method):
        raise InputError(
            f"{where}, which has only one value. Give it a list of at least two, under [training]"
            " or under its method."
        )


def _varying(variants: list[Variant], keys: Sequence[str]) -> tuple[str, ...]:
    """Those of the settings that have several values, as the method spells them."""
    settings = [variant.settings for variant in variants]
    return tuple(
        name
        for key in keys
        for name in settings[0]
        if name.lower() == key and len({repr(each[name]) for each in settings}) > 1
    )


def _merged(variants: list[Variant], keys: Sequence[str]) -> Iterator[Variant]:
    """The variants of one method."""
    if not (tuned := _varying(variants, keys)):
        yield from variants
        return
    by_name: dict[str, list[Variant]] = {}
    for variant in variants:
        name, settings = f"{TUNED},{variant.name},", variant.settings
        for key in tuned:
            name = name.replace(f",{key}={settings[key]},", ",", 1)
        by_name.setdefault(name[:-1], []).append(replace(variant, name=name[:-1]))
    for candidates in by_name.values():
        yield replace(candidates[0], tuned=tuned, candidates=tuple(candidates))


def _untuned(variant: Variant) -> Variant:
    def at_defaults(settings: Any) -> Any:
        tuned = (field for field in fields(settings) if field.name in variant.tuned)
        return replace(settings, **{field.name: field.default for field in tuned})

    name = variant.name.replace(TUNED, UNTUNED, 1)
    training, config = at_defaults(variant.training), at_defaults(variant.config)
    return Variant(variant.method, name, training, config, variant.module)


def edge_of(value: Any, tried: Sequence[Any]) -> str | None:
    """`lowest` or `highest`, if a number beyond those tried might have won. None lies below 0."""
    numbers = {each for each in tried if type(each) in (int, float)}
    if len(numbers) < 2 or type(value) not in (int, float):
        return None
    if value == max(numbers):
        return "highest"
    return "lowest" if value == min(numbers) != 0 else None
