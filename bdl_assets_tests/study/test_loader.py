import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bdl_assets.core.errors import InputError
from bdl_assets.kinds import parse_study, read_study
from bdl_assets.library import create_study_file, preset, preset_names, user_study
from bdl_assets.store.layout import Layout
from bdl_assets_tests.studies import small_study, study_text


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"grid": {"widht": [6]}}, "grid.widht is not a setting.*Did you mean grid.widths"),
        ({"top": {"widths": [6]}}, "widths is not a setting.*Did you mean grid.widths"),
        ({"methods": {"dropout": {}}}, "Did you mean methods.mc_dropout"),
        ({"grid": {"widths": [6, 0]}}, "grid.widths = 0 is not allowed"),
        ({"grid": {"widths": [True]}}, "grid.widths = true"),
        ({"grid": {"widths": [6.5]}}, "grid.widths = 6.5"),
        ({"grid": {"depths": []}}, r"grid.depths = \[\].*at least one"),
        ({"grid": {"depths": None}}, "grid.depths is required"),
        ({"data": {"noises": ["pink"]}}, 'data.noises = "pink".*gaussian'),
        ({"data": {"orders": None}}, "data.orders is required"),
        ({"methods": {"mc_dropout": {"rate": 1.5}}}, "methods.mc_dropout.rate = 1.5"),
        ({"training": {"steps": "many"}}, 'training.steps = "many"'),
        ({"methods": {"vi.training": {"step": 1}}}, "Did you mean methods.vi.training.steps"),
        ({"methods": {"vi.training": {"steps": 0}}}, "methods.vi.training.steps = 0"),
        ({"top": {"steps": 1}}, "Did you mean training.steps"),
        ({"name": "../x"}, 'name = "../x"'),
        ({"name": "x\n"}, "name = "),
        ({"top": {"replicates": 10**12}}, "replicates = .*the limit is 1,000,000"),
        ({"grid": {"widths": [*range(1, 4000)], "depths": [*range(1, 9)]}}, "partitions"),
    ],
)
def test_a_wrong_study_is_refused_with_its_file_key_and_value(changes, words):
    with pytest.raises(InputError, match=f"^small.toml: .*{words}"):
        small_study(**changes)


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"name = \n", "not valid TOML.*line 1"), (b"\xff\xfen\x00", "not UTF-8"), (b"", "required")],
)
def test_a_file_that_is_no_study_is_refused(content, words, tmp_path):
    (tmp_path / "a.toml").write_bytes(content)
    with pytest.raises(InputError, match=f"a.toml: .*{words}"):
        read_study(tmp_path / "a.toml")


def test_spellings_of_one_study_have_one_id(tmp_path):
    other = study_text(data={"noises": "Gaussian", "snr_db": 20.0}, grid={"widths": [8, 4, 8]})
    (tmp_path / "a.toml").write_text(other, encoding="utf-8-sig", newline="\r\n")
    assert read_study(tmp_path / "a.toml").definition_id == small_study().definition_id


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.sampled_from(["top", "data", "grid", "training"]),
    st.sampled_from(["seed", "title", "methods", "orders", "signal", "snr_db", "widths", "steps"]),
    st.recursive(st.integers() | st.floats() | st.booleans() | st.text(max_size=5), st.lists),
)
def test_any_value_is_loaded_or_refused_with_a_message(table, key, value):
    try:
        assert small_study(**{table: {key: value}}).fits > 0
    except InputError as error:
        assert str(error).startswith("small.toml: ")


def test_lists_of_settings_multiply_into_named_variants():
    study = small_study(training={"steps": [10, 20]}, methods={"mc_dropout": {"rate": [0, 0.1]}})
    assert [(v.name, v.training.steps, v.config.rate) for v in study.variants] == [
        ("steps=10,rate=0.0", 10, 0),
        ("steps=10,rate=0.1", 10, 0.1),
        ("steps=20,rate=0.0", 20, 0),
        ("steps=20,rate=0.1", 20, 0.1),
    ]
    assert [variant.name for variant in small_study().variants] == ["default"]


def test_data_blocks_are_a_union():
    block = '[[data]]\norders = [{}]\nnoises = ["gaussian"]\nsnr_db = [20]\n'
    text = f'name = "a"\n{block.format("2, 3")}{block.format("3, 4")}[grid]\nwidths=[4]\ndepths=[1]'
    assert [spec.order for spec in parse_study(text).data] == [2, 3, 4]


def test_presets_have_their_names_and_sizes():
    studies = {name: preset(name) for name in preset_names()}
    assert all(study.name == name for name, study in studies.items())
    assert [studies[name].fits for name in ("quick", "paper", "wide")] == [2856, 13770, 270]


def test_a_presets_name_is_reserved(tmp_path):
    (tmp_path / "a.toml").write_text(study_text("quick"))
    with pytest.raises(InputError, match="reserved"):
        user_study(tmp_path / "a.toml", Layout.at(tmp_path / "w"))


def test_init_writes_a_valid_study_and_never_overwrites(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert user_study(create_study_file("mine"), Layout.at("w")).name == "mine"
    for name, words in [("mine", "exists"), ("../x", "cannot name"), ("paper", "reserved")]:
        with pytest.raises(InputError, match=words):
            create_study_file(name)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a = " + "[" * 5000 + "]" * 5000, "nests at most"),
        ("a = " + "{b = " * 5000 + "1" + "}" * 5000, "nests at most"),
        ("a = " + "[" * 21 + "]" * 21, "nests at most"),
        (f"seed = {2**64}", "64 bits"),
        ("a." * 200_000 + "a = 1", "nests at most"),
        ("[" + '"a".' * 100_000 + "a]", "nests at most"),
        ("seed = " + "9" * 5000, "64 bits"),
        ("seed = 0x" + "f" * 5000, "64 bits"),
    ],
    ids=lambda value: value[:12],
)
def test_toml_past_any_reasonable_size_is_refused(text, words):
    with pytest.raises(InputError, match=f"^huge.toml: .*{words}"):
        parse_study(text, "huge.toml")


def test_a_methods_own_training_replaces_only_its_keys_and_only_for_that_method():
    own = {"steps": 5, "activation": ["silu", "tanh"]}
    study = small_study(
        training={"steps": [10, 20], "batch_size": 8}, methods={"vi": {}, "laplace.training": own}
    )
    assert [(v.method, v.name, v.training.steps) for v in study.variants] == [
        ("vi", "steps=10", 10),
        ("vi", "steps=20", 20),
        ("laplace", "activation=silu", 5),
        ("laplace", "activation=tanh", 5),
    ]
    assert {variant.training.batch_size for variant in study.variants} == {8}


def test_a_setting_gives_the_same_fits_under_a_method_as_under_training():
    own = small_study(methods={"vi.training": {"steps": 7}})
    shared = small_study(training={"steps": 7}, methods={"vi": {}})
    assert own.definition_id == shared.definition_id


def test_a_reference_must_share_the_network_but_not_the_optimisers_settings():
    methods = {"hmc": {}, "vi.training": {"steps": 7}, "laplace.training": {"activation": "tanh"}}
    study = small_study(methods=methods)
    vi, laplace, hmc = study.variants
    assert (study.reference_for(vi), study.reference_for(laplace)) == (hmc, None)


def test_a_prior_scale_is_a_number_or_learnt_also_in_one_list():
    study = small_study(methods={"laplace": {"prior_scale": [3, "Learnt"]}})
    assert [each.name for each in study.variants] == ["prior_scale=3.0", "prior_scale=learnt"]
    for method, scale, reason in [
        ("vi", "learned", 'a number or "learnt"'),
        ("hmc", 0, "greater than or equal to 0.001"),
        ("swag", "learnt", "a valid number"),
    ]:
        with pytest.raises(InputError, match=f"methods.{method}.prior_scale = .*{reason}"):
            small_study(methods={method: {"prior_scale": scale}})


def test_hmc_runs_until_it_has_converged_unless_the_file_spells_out_the_old_defaults():
    [default] = small_study(methods={"hmc": {}}).variants
    assert default.config.rounds > 1
    [old] = small_study(methods={"hmc": {"max_samples": 0, "marginalise": False}}).variants
    assert old.config == type(old.config)()
