"""laplace-torch with a full Gauss-Newton matrix, given our weights, prior and noise."""

from collections.abc import Callable

import torch
from laplace import Laplace
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.method_peers.problem import NETWORK, PRIOR_VARIANCE, Answer, Problem


def laplace(problem: Problem) -> Callable[[], Answer]:
    arrays, layers = problem.fit().arrays, []
    for matrix, bias in NETWORK.unflatten(arrays["weights"][0]):
        layer = torch.nn.Linear(*matrix.shape)
        layer.load_state_dict({"weight": torch.tensor(matrix.T), "bias": torch.tensor(bias)})
        layers += [layer, torch.nn.ReLU()]
    model = torch.nn.Sequential(*layers[:-1])
    rows = TensorDataset(torch.tensor(problem.x), torch.tensor(problem.y)[:, None])

    def run() -> Answer:
        posterior = Laplace(
            model,
            likelihood="regression",
            subset_of_weights="all",
            hessian_structure="full",
            sigma_noise=float(arrays["noise"][0]) ** 0.5,
            prior_precision=torch.tensor(1 / PRIOR_VARIANCE),
        )
        posterior.fit(DataLoader(rows, batch_size=len(rows)))
        mean, variance = posterior(torch.tensor(problem.test))
        return Answer(mean.numpy().ravel(), variance.sqrt().numpy().ravel())

    return run
