"""How wide, how deep and how many members should a Bayesian neural network have?"""
