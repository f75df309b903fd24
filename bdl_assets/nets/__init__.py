"""Architectures, losses and the engines that train them."""
