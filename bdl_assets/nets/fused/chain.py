"""The compiled loop of one Markov chain, as `nets.dynamics` describes it."""

from bdl_assets.nets.architecture import Activation
from bdl_assets.nets.dynamics import Kick, Products, hamiltonian_kick, isokinetic_kick
from bdl_assets.nets.fused.compiler import Double, Doubles, Index, Indices, Real, Reals
from bdl_assets.nets.fused.control import Variable, loop, when, where
from bdl_assets.nets.fused.kernels import summed_gradient
from bdl_assets.nets.fused.last_layer import LastLayer
from bdl_assets.nets.fused.layout import ChainPlan
from bdl_assets.nets.fused.maths import fma, lanewise, sum_of_lanes, zeros
from bdl_assets.nets.fused.target import LANES
from bdl_assets.nets.fused.values import DOUBLE, REAL, Operand, Value, constant
from bdl_assets.nets.fused.workspace import Workspace


def sample(
    activation: Activation,
    residual: bool,
    marginalised: bool,
    table: Indices,
    chain_table: Indices,
    buffer: Reals,
    x: Reals,
    y: Reals,
    rows: Index,
    targets: Index,
    loss: Index,
    prior_precision: Reals,
    scale: Reals,
    isokinetic: Index,
    dimension: Double,
    noise_rate: Double,
    samples: Index,
    steps: Indices,
    step_sizes: Doubles,
    persistence: Real,
    normal: Reals,
    gamma: Doubles,
    tolerances: Doubles,
    weights: Reals,
    velocity: Reals,
    visited: Reals,
    precisions: Doubles,
    energy_errors: Doubles,
    step_errors: Doubles,
) -> None:
    """`velocity` is updated in place. A negative `noise_rate` stands for None."""
    work = Workspace(activation, residual, table, buffer)
    plan = ChainPlan(*(chain_table[i] for i in range(len(ChainPlan._fields))))
    particle = _Particle(work, plan, isokinetic.differs(0), dimension)
    work.read_weights(weights)
    work.read_weights(velocity, plan.to_velocity)
    work.read_weights(scale, plan.to_scale)
    work.read_weights(prior_precision, plan.to_prior)
    if marginalised:
        last_layer = LastLayer(work, plan, rows, prior_precision)
        last_layer.start(x, y, weights)

    for number in loop(samples):
        own_normal, step_size = normal + number * work.plan.parameters, step_sizes[number]
        work.read_weights(own_normal, work.plan.to_gradient)
        particle.refresh(persistence)
        # `before` is the energy at the last step, less the kinetic energy that was gained since.
        precision, before, error, squares = (Variable(constant(0.0, DOUBLE)) for _ in range(4))
        for step in loop(steps[number] + 1):
            if marginalised:
                last_layer.measure()
            else:
                summed_loss = summed_gradient(work, x, y, rows, targets, loss)
            with when(step.equals(0)):
                rate = noise_rate + (last_layer.loss() if marginalised else summed_loss)
                precision.value = gamma[number] / where(noise_rate < 0.0, 1.0, rate)
            if marginalised:
                energy, factor = last_layer.energy(precision.value), constant(1.0, REAL)
            else:
                energy, factor = summed_loss * precision.value, precision.value.to(REAL)
            prior_energy, products = particle.add_prior(factor)
            # The half kick that ends one step and the half kick that starts the next are one.
            ending = where(step > 0, step_size * 0.5, 0.0)
            starting = where(step < steps[number], step_size * 0.5, 0.0)
            energy += prior_energy + particle.kick(ending, products).kinetic_change
            step_error = where(step > 0, energy - before.value, 0.0)
            error.value += step_error
            squares.value += step_error * step_error
            kick = particle.kick(ending + starting, products)
            before.value = energy - kick.kinetic_change
            particle.move(kick, starting * 2.0)

        with when((error.value < tolerances[number]).equals(0)):
            particle.go_back()
            if marginalised:
                last_layer.measure()
        if marginalised:
            last_layer.draw(precision.value, own_normal)
        work.write_weights(visited + number * work.plan.parameters)
        precisions[number], energy_errors[number] = precision.value, error.value
        step_errors[number] = squares.value / steps[number].to(DOUBLE)
    work.write_weights(velocity, plan.to_velocity)


class _Particle:
    """The weights that move, and arrays in their layout. The padding's scale is 0, so it stays."""

    def __init__(
        self, work: Workspace, plan: ChainPlan, isokinetic: Value, dimension: Value
    ) -> None:
        self._size, self._isokinetic, self._dimension = plan.moving, isokinetic, dimension
        self._weights, self._gradient = work.memory, work.memory + work.plan.to_gradient
        self._velocity, self._scale, self._prior, self._saved = (
            work.memory + offset
            for offset in (plan.to_velocity, plan.to_scale, plan.to_prior, plan.to_saved)
        )

    def refresh(self, persistence: Value) -> None:
        """Begin a trajectory, with normal variates in the gradient's place."""
        fresh = lanewise("sqrt", 1.0 - persistence * persistence)
        for i in loop(self._size, LANES):
            noise = where(self._scale.load(i) > 0.0, self._gradient.load(i) * fresh, 0.0)
            self._velocity.store(i, fma(self._velocity.load(i), persistence, noise))
            self._saved.store(i, self._weights.load(i))

    def add_prior(self, factor: Operand) -> tuple[Value, Products]:
        """Turn the data's gradient, times `factor`, into the energy's, in units of the scale."""
        sums = [Variable(zeros().to(DOUBLE)) for _ in range(4)]
        for i in loop(self._size, LANES):
            weights, velocity = self._weights.load(i), self._velocity.load(i)
            pull = weights * self._prior.load(i)
            gradient = fma(self._gradient.load(i), factor, pull) * self._scale.load(i)
            self._gradient.store(i, gradient)
            terms = (weights * pull, velocity * velocity, gradient * gradient, velocity * gradient)
            for total, term in zip(sums, terms, strict=True):
                total.value += term.to(DOUBLE)
        twice_prior_energy, *products = (sum_of_lanes(total.value) for total in sums)
        return twice_prior_energy * 0.5, Products(*products)

    def kick(self, time: Value, products: Products) -> Kick:
        kicks = (
            isokinetic_kick(time, products, self._dimension, lanewise),
            hamiltonian_kick(time, products),
        )
        return Kick(*(where(self._isokinetic, *pair) for pair in zip(*kicks, strict=True)))

    def move(self, kick: Kick, time: Value) -> None:
        kept, turn, time = (value.to(REAL) for value in (kick.kept, kick.turn, time))
        for i in loop(self._size, LANES):
            velocity = fma(self._velocity.load(i), kept, self._gradient.load(i) * turn)
            self._velocity.store(i, velocity)
            self._weights.store(i, fma(velocity * time, self._scale.load(i), self._weights.load(i)))

    def go_back(self) -> None:
        for i in loop(self._size, LANES):
            self._weights.store(i, self._saved.load(i))
            self._velocity.store(i, 0.0)
