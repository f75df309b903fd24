"""Both engines' chains against a plain reference, whose gradients come from autograd."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from bdl_assets.core.errors import InputError
from bdl_assets.nets.architecture import Network
from bdl_assets.nets.dynamics import Dynamics, Trajectories
from bdl_assets.nets.engine import Examples
from bdl_assets.nets.initialisation import initial_weights
from bdl_assets_tests.nets.reference import last_hidden

CHAINS, RATE = 2, 0.3


def problem(network, loss, rows, **dynamics):
    rng, size = np.random.default_rng(rows), network.parameters
    x = rng.normal(size=(CHAINS, rows, network.inputs)).astype(np.float32)
    y = np.sin(x[..., :1])
    if loss == "categorical":
        y = np.eye(network.outputs, dtype=np.float32)[
            rng.integers(network.outputs, size=x.shape[:2])
        ]
    return {
        "network": network,
        "weights": initial_weights(network, np.arange(CHAINS, dtype=np.uint64)),
        "velocity": rng.normal(size=(CHAINS, size)),
        "examples": Examples(x, y, np.array([1, 0])),
        "loss": loss,
        "dynamics": Dynamics(
            prior_variance=rng.uniform(0.5, 2, (CHAINS, size)),
            scale=rng.uniform(0.5, 1, (CHAINS, size)),
            noise_rate=RATE if loss == "squared" else None,
            **dynamics,
        ),
        "trajectories": Trajectories(
            steps=np.array([3, 1, 2]),
            step_size=rng.uniform(0.005, 0.01, (CHAINS, 3)),
            persistence=np.array([0.0, 0.8]),
            normal=rng.normal(size=(CHAINS, 3, size)),
            gamma=rng.uniform(0.5, 1, (CHAINS, 3)) * (rows / 2 if loss == "squared" else 1),
            tolerance=np.tile([np.inf, -np.inf, np.inf], (CHAINS, 1)),  # the second is rejected
        ),
    }


def reference_chain(i, network, weights, velocity, examples, loss, dynamics, trajectories):
    x, y = (torch.tensor(a[examples.source[i]]).double() for a in (examples.x, examples.y))
    d, variance = dynamics.moving(network), torch.tensor(dynamics.prior_variance[i])
    scale = dynamics.scale[i, :d]

    def features(w):
        h = last_hidden(network, w, x)
        return torch.cat([h, torch.ones(len(h), 1)], dim=1)

    def data_loss(w):
        h = features(w)
        outputs = h @ w[-h.shape[1] * network.outputs :].reshape(-1, network.outputs)
        if loss == "categorical":
            return -(y * outputs.log_softmax(dim=1)).sum()
        return (outputs - y).square().sum() / 2

    def energy(values, precision):
        w = torch.tensor(values, requires_grad=True)
        total = (w[:d].square() / variance[:d]).sum() / 2
        if dynamics.marginalised:  # as a Gaussian process, which the engines never form
            kernel = (
                features(w) * variance[d:] @ features(w).T + torch.eye(len(y)).double() / precision
            )
            total = total + (y.T @ torch.linalg.solve(kernel, y) + kernel.logdet()).sum() / 2
        else:
            total = total + precision * data_loss(w)
        return total.item(), scale * torch.autograd.grad(total, w)[0].numpy()[:d]

    def kick(v, gradient, time):
        if not dynamics.isokinetic:
            return v - time * gradient, (np.sum((v - time * gradient) ** 2) - v @ v) / 2
        u, e = v / np.linalg.norm(v), -gradient / np.linalg.norm(gradient)
        delta = time * d**0.5 * np.linalg.norm(gradient) / (d - 1)
        norm = np.cosh(delta) + u @ e * np.sinh(delta)
        u = (u + (np.sinh(delta) + u @ e * (np.cosh(delta) - 1)) * e) / norm
        return u * d**0.5, (d - 1) * np.log(norm)

    w, v, kept = weights[i].astype(float), velocity[i, :d], trajectories.persistence[i]
    for number, steps in enumerate(trajectories.steps):
        precision, normal = trajectories.gamma[i, number], trajectories.normal[i, number]
        if dynamics.noise_rate:
            precision /= RATE + data_loss(torch.tensor(w)).item()
        v = kept * v + (1 - kept**2) ** 0.5 * normal[:d]
        end, errors, size = w.copy(), [], trajectories.step_size[i, number]
        for _ in range(steps):
            before, gradient = energy(end, precision)
            v, first = kick(v, gradient, size / 2)
            end[:d] += size * scale * v
            after, gradient = energy(end, precision)
            v, second = kick(v, gradient, size / 2)
            errors.append(after - before + first + second)
        w, v = (end, v) if sum(errors) < trajectories.tolerance[i, number] else (w.copy(), 0 * v)
        if dynamics.marginalised:
            h = features(torch.tensor(w)).numpy()
            a = precision * h.T @ h + np.diag(1 / dynamics.prior_variance[i, d:])
            w[d:] = np.linalg.solve(a, precision * h.T @ y.numpy()[:, 0])
            w[d:] += np.linalg.solve(np.linalg.cholesky(a).T, normal[d:])
        yield w, v, precision, sum(errors), np.mean(np.square(errors))


@pytest.mark.parametrize("isokinetic", [False, True])
@pytest.mark.parametrize(
    ("network", "loss", "rows", "marginalised"),
    [
        (Network(0, 0, inputs=2), "squared", 20, False),
        (Network(5, 2, inputs=3, outputs=3), "categorical", 70, False),
        (Network(1, 1), "squared", 3, True),
        (Network(15, 3, inputs=2), "squared", 128, True),
        (Network(6, 2, activation="silu"), "squared", 150, True),
        (Network(5, 3, 2, 3, "tanh", residual=True), "categorical", 70, False),
        (Network(6, 4, activation="tanh", residual=True), "squared", 150, True),
    ],
)
def test_chains_follow_the_reference(engine, network, loss, rows, marginalised, isokinetic):
    given = problem(network, loss, rows, marginalised=marginalised, isokinetic=isokinetic)
    path = engine.sample(**given)
    for i in range(CHAINS):
        weights, velocities, precisions, errors, squares = zip(
            *reference_chain(i, **given), strict=True
        )
        np.testing.assert_allclose(path.weights[i], weights, atol=2e-4)
        np.testing.assert_allclose(
            path.velocity[i, : len(velocities[0])], velocities[-1], atol=2e-3
        )
        np.testing.assert_allclose(path.precision[i], precisions, rtol=1e-3)
        np.testing.assert_allclose(path.energy_error[i], errors, rtol=1e-2, atol=3e-4)
        np.testing.assert_allclose(
            path.step_error[i] ** 0.5, np.sqrt(squares), rtol=1e-2, atol=3e-4
        )


def trajectories_in(trajectories, part):
    by_sample = ("step_size", "normal", "gamma", "tolerance")
    parts = {name: getattr(trajectories, name)[:, part] for name in by_sample}
    return replace(trajectories, steps=trajectories.steps[part], **parts)


@pytest.mark.parametrize("marginalised", [False, True])
def test_a_chain_resumes_where_it_stopped(engine, marginalised):
    given = problem(Network(7, 2), "squared", 90, marginalised=marginalised, isokinetic=True)
    given["trajectories"].tolerance[:] = np.inf
    whole, both = engine.sample(**given), given["trajectories"]
    first = engine.sample(**given | {"trajectories": trajectories_in(both, slice(1))})
    state = {"weights": first.weights[:, -1], "velocity": first.velocity}
    rest = engine.sample(**given | state | {"trajectories": trajectories_in(both, slice(1, 3))})
    np.testing.assert_allclose(rest.weights, whole.weights[:, 1:], atol=1e-5)


@pytest.mark.parametrize("marginalised", [False, True])
def test_a_trajectory_that_blows_up_is_rejected_and_leaves_no_trace(engine, marginalised):
    given = problem(Network(7, 2), "squared", 90, marginalised=marginalised)
    given["trajectories"].tolerance[:] = [-np.inf, 1000, 1000]
    calm = engine.sample(**given)
    given["trajectories"].tolerance[:, 0], given["trajectories"].step_size[:, 0] = 1000, 1e20
    wild = engine.sample(**given)
    assert not np.isfinite(wild.energy_error[:, 0]).any()
    np.testing.assert_array_equal(wild.weights, calm.weights)


def test_only_a_regression_with_a_hidden_layer_is_marginalised(engine):
    for network, loss in ((Network(0, 0), "squared"), (Network(4, 1, outputs=2), "categorical")):
        with pytest.raises(InputError, match="Marginalising needs"):
            engine.sample(**problem(network, loss, 9, marginalised=True))
