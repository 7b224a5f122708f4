"""Arithmetic on eight numbers at once, in float32: a body's six unit twists, or eight of its points."""

import warp as wp

f32 = wp.float32
Lanes = wp.types.vector(8, f32)  # it fills a CPU's register
Triple = wp.types.matrix((3, 8), f32)  # a vector in each lane
Quad = wp.types.matrix((4, 8), f32)  # a force and a pressure in each, or a velocity and a flux
Powers = wp.types.matrix((8, 8), f32)  # of one lane's forces in another's flow


def _by_lane(statement: str) -> str:
    """Native code that does this to each lane of `result`. The CPU's compiler would pack them badly."""
    return f"""
#ifdef __CUDA_ARCH__
    #define LANES(name) name[k]
    for (int k = 0; k < 8; ++k)
#else
    typedef float packed __attribute__((vector_size(32), aligned(4), may_alias));
    #define LANES(name) (*(packed*)&name)
#endif
    {statement};
    #undef LANES
    return result;
    """


@wp.func_native(_by_lane("LANES(result) += scale * LANES(lanes)"))
def plus(result: Lanes, scale: f32, lanes: Lanes) -> Lanes:
    """`result` + `scale` `lanes`."""


@wp.func_native(_by_lane("LANES(result) += LANES(first) * LANES(second)"))
def plus_product(result: Lanes, first: Lanes, second: Lanes) -> Lanes:
    """`result` + `first` `second`."""


@wp.func_native(_by_lane("LANES(result) *= LANES(lanes)"))
def product(result: Lanes, lanes: Lanes) -> Lanes:
    """`result` `lanes`."""


ROOT = """
#ifdef __CUDA_ARCH__
    LANES(result) = rsqrtf(LANES(result))
#else
    LANES(result) = 1.0f / __builtin_elementwise_sqrt(LANES(result))
#endif
"""


@wp.func_native(_by_lane(ROOT))
def inverse_root(result: Lanes) -> Lanes:
    """1 / sqrt(`result`)."""


@wp.func
def force_of(quad: Quad) -> Triple:
    return wp.matrix_from_rows(quad[0], quad[1], quad[2])


@wp.func
def quad_of(force: Triple, pressure: Lanes) -> Quad:
    return wp.matrix_from_rows(force[0], force[1], force[2], pressure)


@wp.func
def along(vector: wp.vec3f, triple: Triple) -> Lanes:
    return plus(plus(plus(Lanes(), vector[0], triple[0]), vector[1], triple[1]), vector[2], triple[2])


@wp.func
def spread(vector: wp.vec3f, lanes: Lanes) -> Triple:
    return wp.matrix_from_rows(vector[0] * lanes, vector[1] * lanes, vector[2] * lanes)


@wp.func
def times(matrix: wp.mat33f, triple: Triple) -> Triple:
    return wp.matrix_from_rows(along(matrix[0], triple), along(matrix[1], triple), along(matrix[2], triple))


@wp.func
def dotted(first: Quad, second: Quad) -> Lanes:
    total = Lanes()
    for k in range(4):
        total += wp.cw_mul(first[k], second[k])
    return total


@wp.func
def scaled(lanes: Lanes, quad: Quad) -> Quad:
    return wp.matrix_from_rows(
        wp.cw_mul(lanes, quad[0]),
        wp.cw_mul(lanes, quad[1]),
        wp.cw_mul(lanes, quad[2]),
        wp.cw_mul(lanes, quad[3]),
    )


@wp.func
def quotient(top: Lanes, bottom: Lanes) -> Lanes:
    """Zero where `bottom` is not positive, which ends that lane's descent."""
    result = Lanes()
    for k in range(6):
        result[k] = wp.where(bottom[k] > 0.0, top[k] / bottom[k], 0.0)
    return result
