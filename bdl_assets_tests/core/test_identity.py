from dataclasses import asdict, dataclass

from bdl_assets.core.identity import content_id
from bdl_assets.data.synthetic import SyntheticSpec
from bdl_assets.inference import METHODS
from bdl_assets.inference.settings import Training
from bdl_assets.kinds import parse_study


def test_a_new_setting_at_its_default_keeps_old_ids():
    @dataclass
    class Before:
        rate: float = 0.1

    @dataclass
    class After:
        rate: float = 0.1
        decay: float = 0.0

    assert content_id(Before(0.2)) == content_id(After(0.2)) != content_id(After(0.2, 0.5))


def test_the_defaults_that_ids_leave_out_are_unchanged():
    # A better default belongs in study/defaults.py.
    assert asdict(SyntheticSpec("polynomial", 3, "gaussian", 20.0)).items() >= {
        "centre_noise": True, "train_size": 1024, "validation_size": 256, "test_size": 1024,
        "ood_size": 256, "dimensions": 1, "fresh_signal": False, "ood": "beyond", "ood_reach": 0.1,
    }.items()  # fmt: skip
    assert asdict(Training()).items() >= {
        "steps": 2000, "batch_size": 64, "learning_rate": 3e-3, "weight_decay": 0.0,
        "activation": "relu", "initialisation": "he", "noise_model": "constant",
        "optimiser": "adam", "schedule": "cosine", "adversarial_radius": 0.0,
        "adversarial_steps": 5, "residual": False, "adam_beta2": 0.999,
    }.items()  # fmt: skip
    chains = {"prior_scale": 1.0, "chains": 4, "draws": 40, "samples": 200, "warmup": 60}
    chains |= {"temperature": 1.0}
    moved = chains | {"max_samples": 0, "converge_ood": False, "marginalise": False, "rungs": 1}
    assert {name: asdict(method.Config()) for name, method in METHODS.items()} == {
        "mc_dropout": {"rate": 0.05},
        "deep_ensemble": {"members": 40},
        "vi": {"prior_scale": 1.0, "iterations": 8000, "step_size": 0.03},
        "laplace": {"prior_scale": 1.0, "subset": "auto", "centre": "mode", "members": 1},
        "sgld": chains | {"thinning": 64, "step_size": 0.5},
        "hmc": moved | {"leapfrog_steps": 128, "target_acceptance": 0.8},
        "mclmc": moved | {
            "warmup": 100, "max_samples": 20_000, "marginalise": True, "thinning": 32,
            "energy_variance": 5e-4,
        },
        "swag": {
            "prior_scale": 1.0, "snapshots": 100, "thinning": 32, "rank": 20, "step_size": 0.5,
        },
    }  # fmt: skip


def test_stored_fits_keep_their_ids():
    study = parse_study("""name = "first"
        data = [{ orders = 2, noises = "rayleigh", snr_db = 30, fresh_signal = false }]
        grid = { widths = 6, depths = 1 }""")
    cell = study.cells("mc_dropout", study.architectures[0])[0]
    assert (cell.replicate.dataset_id, cell.fit_id) == (
        "c8b2ddcda7595ecc78f9",
        "03d242a3243c92eb994c",
    )
