import sys

import numpy as np
import pytest
from PIL import Image

import bdl_assets
from bdl_assets.core.errors import InputError
from bdl_assets.experiments.image.kind import with_image
from bdl_assets.experiments.image.photographs import read_photograph
from bdl_assets.experiments.image.study import ImageAttack
from bdl_assets.kinds import parse_study
from bdl_assets.library import preset
from bdl_assets_tests.studies import rows


def study(folder, settings):
    (folder / "mine.toml").write_text(f'name = "mine"\nreplicates = 1\n[image]\n{settings}')
    return folder / "mine.toml"


def test_the_saved_png_gets_its_target_class_and_differs_by_at_most_four_levels(tmp_path):
    transformers = pytest.importorskip("transformers", reason="needs the vision extra")
    hub, name = pytest.importorskip("huggingface_hub"), ImageAttack.model
    if not isinstance(hub.try_to_load_from_cache(name, "model.safetensors"), str):
        pytest.skip(f"needs the weights: hf download {name}")
    with pytest.raises(InputError, match="Did you mean goldfish"):
        bdl_assets.run_study(study(tmp_path, 'target = "goldfsh"'), tmp_path)
    run = bdl_assets.run_study(study(tmp_path, 'target = "Goldfish"'), tmp_path / "w")

    files = [run.report.parent / "images" / f"{n}.png" for n in ("original", "attacked-0")]
    before, after = (np.array(Image.open(file)) for file in files)
    assert after.dtype == np.uint8
    assert np.abs(after.astype(int) - before).max() <= 4
    processor = transformers.AutoImageProcessor.from_pretrained(name, backend="pil")
    classify = transformers.pipeline("image-classification", name, image_processor=processor)
    first, second = (classify(Image.open(file))[0] for file in files)
    assert "goldfish" not in first["label"]
    assert "goldfish" in second["label"]
    assert second["score"] > 0.9
    [(stored,)] = rows(tmp_path / "w", "SELECT target_probability FROM image_attacks")
    assert stored == pytest.approx(second["score"], abs=1e-3)


def test_without_the_extra_it_says_what_to_install_and_stores_nothing(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match=r"pip install .*\[vision\]"):
        bdl_assets.run_study("image-attack", tmp_path)
    assert not list(tmp_path.iterdir())


def test_without_the_weights_it_says_how_to_get_them(tmp_path):
    pytest.importorskip("transformers", reason="needs the vision extra")
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="hf download"):
        bdl_assets.run_study(study(tmp_path, 'model = "empty"'), tmp_path)


@pytest.mark.parametrize("mode", ["L", "P", "RGBA", "CMYK", "I;16", "turned"])
def test_a_photograph_reads_alike_however_it_was_saved(tmp_path, mode):
    grey = np.arange(0, 240, 10, dtype=np.uint8).reshape(4, 6)
    exif = Image.Exif()
    if mode == "turned":
        image, exif[0x0112] = Image.fromarray(np.rot90(grey)), 6
    elif mode == "I;16":
        image = Image.fromarray(grey.astype(np.uint16) * 257)
    else:
        image = Image.fromarray(grey).convert(mode)
    image.save(file := tmp_path / ("a.TIF" if mode == "CMYK" else "a.png"), exif=exif)
    np.testing.assert_array_equal(read_photograph(file), np.stack([grey] * 3, axis=-1))


def test_floating_point_pixels_are_refused_and_not_read_as_black(tmp_path):
    Image.fromarray(np.full((4, 4), 0.5, np.float32)).save(tmp_path / "a.tiff")
    with pytest.raises(InputError, match="32-bit"):
        read_photograph(tmp_path / "a.tiff")


def test_a_file_that_is_no_image_is_named(tmp_path):
    with pytest.raises(InputError, match=r"mine\.toml is not a readable image"):
        bdl_assets.run_study(study(tmp_path, 'file = "mine.toml"'), tmp_path)


@pytest.mark.parametrize("name", ["cat.png", 'a "quoted" \\ name\x7f\x1b é.png'])
def test_the_preset_on_another_photograph_is_a_new_study_whose_text_gives_it_again(tmp_path, name):
    Image.new("RGB", (4, 4)).save(file := tmp_path / name)
    new = with_image(preset("image-attack"), file)
    assert new.name != "image-attack"
    assert new.image.file == file.resolve()
    assert parse_study(new.text).definition_id == new.definition_id


def test_only_the_preset_takes_another_photograph(tmp_path):
    with pytest.raises(InputError, match=r"Only the preset image-attack .* set image\.file"):
        bdl_assets.run_study("quick", tmp_path, image="cat.png")
