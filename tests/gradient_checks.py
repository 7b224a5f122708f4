"""Compares a tape's gradients with central differences of whole runs."""

import numpy as np


def weights_for(sim, ports, seed=0):
    """Of a loss that is a random linear function of those ports."""
    random = np.random.default_rng(seed)
    return {path: random.normal(size=sim.read(*path.rsplit("/", 1))[:1].shape) for path in ports}


def loss_of(sim, weights):
    """(worlds,)."""
    parts = (sim.read(*path.rsplit("/", 1)) * each for path, each in weights.items())
    return sum(each.reshape(len(each), -1).sum(axis=1) for each in parts)


def taped(sim, steps, weights, paths):
    """The gradients of that loss after so many steps from the start."""
    sim.reset()
    with sim.tape() as tape:
        sim.step(steps)
        tape.seed(weights)
    return tape.gradient(paths)


def central(sim, steps, weights, path, value, change):
    """(worlds,): the loss's derivative along the `change` of a setting that has this `value`."""
    losses = []
    for sign in (1, -1, 0):
        sim.reset()
        sim.set(path, np.asarray(value) + sign * np.asarray(change))
        if sign:
            sim.step(steps)
            losses.append(loss_of(sim, weights))
    return (losses[0] - losses[1]) / (2 * np.linalg.norm(change))


def compared(sim, steps, ports, settings, relative=1e-4):
    """By path: the tape's derivative along a random direction, and that by central differences.

    `settings` has the value of each path, as the scene has it. `ports` may be the weights themselves.
    """
    weights = ports if isinstance(ports, dict) else weights_for(sim, ports)
    gradients, pairs = taped(sim, steps, weights, list(settings)), {}
    for path, value in settings.items():
        direction = np.random.default_rng(1).normal(size=np.shape(value))
        direction /= np.linalg.norm(direction)
        change = relative * (np.abs(value).max() or 1.0) * direction
        along = (gradients[path] * direction).reshape(len(gradients[path]), -1).sum(axis=1)
        pairs[path] = along, central(sim, steps, weights, path, value, change)
    return pairs


def assert_agree(pairs, tolerance=0.01):
    for path, (ours, differences) in pairs.items():
        assert np.abs(differences).min() > 0.0, path
        np.testing.assert_allclose(ours, differences, rtol=tolerance, err_msg=path)
