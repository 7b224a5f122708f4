"""The drag that depends on the whole scene: on walls, other bodies, flows and the fluid's inertia."""
