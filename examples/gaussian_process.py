"""A method: scikit-learn's Gaussian process. It has no use for the width and the depth."""

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel


def gaussian_process(x, y, *, width, depth, seed):
    model = GaussianProcessRegressor(ConstantKernel() * RBF() + WhiteKernel(0.1), normalize_y=True)
    model.fit(x, y)
    model.kernel_ = model.kernel_.k1  # a draw is of the function alone, without the noise

    def predict(x_new, draws):
        mean, covariance = model.predict(x_new, return_cov=True)
        root = np.linalg.cholesky(covariance + 1e-7 * y.var() * np.eye(len(mean)))
        return mean + np.random.default_rng(seed).standard_normal((draws, len(mean))) @ root.T

    return predict
