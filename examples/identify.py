"""Recovers a crate's mass and friction from its path under a known push. Needs the extra `torch`."""

import mime_warp as mw

try:
    import torch

    from mime_warp.pipelines.torch import rollout
except ImportError:
    raise SystemExit("This example needs PyTorch. Run: pip install 'mime-warp[torch]'") from None

MASS, FRICTION = 2.0, 0.3  # kg: the truth, which makes the path that is measured
STEPS = 60
# It must slide for every guess, or there is no gradient. Coasting then tells the friction from the mass.
PUSH = {"times": [0, 0.4, 0.5], "values": [(30, 0, 0), (20, 25, 0), (0, 0, 0)]}  # N


def make_scene() -> mw.Scene:
    scene = mw.Scene(dt=0.02, tolerance=1e-6)
    scene.add("floor", mw.HalfSpace())
    crate = {"type": "box", "size": (0.4, 0.4, 0.1)}
    scene.add("crate", mw.RigidInertial(shape=crate, position=(0, 0, 0.05)))
    scene.add("push", mw.Wrench(on="crate", force=PUSH))
    return scene


def path_of(sim: mw.Simulation, values: torch.Tensor) -> torch.Tensor:
    """(steps, 2) m, for a mass and a friction."""
    inputs = {"nodes.crate.mass": values[0], "contact.default.friction": values[1]}
    return rollout(sim, STEPS, inputs, ["crate/body.pose"])["crate/body.pose"][:, 0, 0, :2]


def fit(sim: mw.Simulation, measured: torch.Tensor, guess: tuple[float, float]) -> torch.Tensor:
    logs = measured.new_tensor(guess).log().requires_grad_()  # so that both stay positive
    optimiser = torch.optim.LBFGS([logs], max_iter=30, tolerance_grad=1e-4, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        error = (path_of(sim, logs.exp()) - measured).square().mean()
        error.backward()
        mass, friction = logs.exp().tolist()
        print(f"mass {mass:.4f} kg, friction {friction:.4f}: off by {1e3 * error.item() ** 0.5:.1f} mm")
        return error

    optimiser.step(loss)
    return logs.detach().exp()


def main() -> None:
    sim = make_scene().build()
    measured = path_of(sim, torch.tensor([MASS, FRICTION], dtype=torch.float64))
    mass, friction = fit(sim, measured, (2 * MASS, FRICTION / 2))
    print(f"found {mass:.4f} kg and {friction:.4f}, where the truth is {MASS} and {FRICTION}")


if __name__ == "__main__":
    main()
