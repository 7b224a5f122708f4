// Takes the place of float64 in a kernel, so that the kernel's arithmetic is traced. It follows trace.h.

#define TRACED
#define TRACE_CALLED CUDA_CALLABLE inline __attribute__((noinline))

namespace wp {

struct Traced {
    trace::Bits bits;

    Traced() = default;
    TRACE_INLINE Traced(double value) : bits(trace::bits_of(value)) {}
    TRACE_INLINE Traced(half value) : Traced((double)value) {}
    static TRACE_INLINE Traced of(trace::Bits bits) { Traced number; number.bits = bits; return number; }

    TRACE_INLINE double value() const { return trace::value_of(bits); }
    TRACE_INLINE bool is_exactly(double plain) const { return bits == trace::bits_of(plain); }
    TRACE_INLINE bool is_zero() const { return bits << 1 == 0; }

    // No derivative survives this, so the gradient is refused.
    TRACE_CALLED double narrowed() const {
        if (trace::is_traced(bits)) trace::state_of(bits)->refusal = trace::state_of(bits)->suspect;
        return value();
    }
    TRACE_INLINE explicit operator float() const { return narrowed(); }
    TRACE_INLINE explicit operator double() const { return narrowed(); }
    TRACE_INLINE explicit operator half() const { return (float)narrowed(); }
    TRACE_INLINE explicit operator bool() const { return value() != 0.0; }
#define TRACE_CAST(T) TRACE_INLINE explicit operator T() const { return (T)value(); }
    TRACE_CAST(int8) TRACE_CAST(uint8) TRACE_CAST(int16) TRACE_CAST(uint16)
    TRACE_CAST(int32) TRACE_CAST(uint32) TRACE_CAST(int64) TRACE_CAST(uint64)
};

TRACE_INLINE Traced noted(double value, Traced a, double by_a, Traced b = 0.0, double by_b = 0.0) {
    if (!trace::is_traced(a.bits) && !trace::is_traced(b.bits)) return value;
    trace::State* state = trace::state_of(trace::is_traced(a.bits) ? a.bits : b.bits);
    return Traced::of(trace::append(state, value, a.bits, by_a, b.bits, by_b));
}

// Plain zeros and ones need no entry. Most vectors and matrices have some.
TRACE_CALLED Traced operator+(Traced a, Traced b) {
    if (a.is_zero() || b.is_zero()) return a.is_zero() ? b : a;
    return noted(a.value() + b.value(), a, 1.0, b, 1.0);
}
TRACE_CALLED Traced operator-(Traced a, Traced b) {
    return b.is_zero() ? a : noted(a.value() - b.value(), a, 1.0, b, -1.0);
}
TRACE_CALLED Traced operator*(Traced a, Traced b) {
    const double x = a.value(), y = b.value();
    if (a.is_zero() || b.is_zero() || (x == 0.0 && y == 0.0)) return x * y;
    if (a.is_exactly(1.0) || b.is_exactly(1.0)) return a.is_exactly(1.0) ? b : a;
    return noted(x * y, a, y, b, x);
}
TRACE_CALLED Traced operator/(Traced a, Traced b) {
    const double y = b.value(), ratio = a.value() / y;
    return a.is_zero() ? Traced(ratio) : noted(ratio, a, 1.0 / y, b, -ratio / y);
}
TRACE_CALLED Traced operator-(Traced a) { return noted(-a.value(), a, -1.0); }

#define TRACE_OPERATOR(symbol, name) \
    TRACE_INLINE Traced& operator symbol##=(Traced& a, Traced b) { return a = a symbol b; } \
    TRACE_INLINE Traced name(Traced a, Traced b) { return a symbol b; }
TRACE_OPERATOR(+, add) TRACE_OPERATOR(-, sub) TRACE_OPERATOR(*, mul) TRACE_OPERATOR(/, div)

#define TRACE_COMPARISON(symbol) TRACE_CALLED bool operator symbol(Traced a, Traced b) { return a.value() symbol b.value(); }
TRACE_COMPARISON(<) TRACE_COMPARISON(>) TRACE_COMPARISON(<=) TRACE_COMPARISON(>=) TRACE_COMPARISON(==) TRACE_COMPARISON(!=)

// `slope` is in terms of the argument x and the result y. Where it would be infinite it is zero, as for a length of zero.
#define TRACE_FUNCTION(name, slope) \
    TRACE_CALLED Traced name(Traced a) { \
        const double x = a.value(), y = name(x); \
        return trace::is_traced(a.bits) ? Traced::of(trace::note(y, a.bits, slope)) : Traced(y); }
TRACE_FUNCTION(sqrt, y > 0.0 ? 0.5 / y : 0.0)
TRACE_FUNCTION(cbrt, y != 0.0 ? 1.0 / (3.0 * y * y) : 0.0)
TRACE_FUNCTION(abs, (x > 0.0) - (x < 0.0))
TRACE_FUNCTION(exp, y)
TRACE_FUNCTION(log, 1.0 / x)
TRACE_FUNCTION(log2, 1.0 / (x * log(2.0)))
TRACE_FUNCTION(log10, 1.0 / (x * log(10.0)))
TRACE_FUNCTION(sin, cos(x))
TRACE_FUNCTION(cos, -sin(x))
TRACE_FUNCTION(tan, 1.0 + y * y)
TRACE_FUNCTION(asin, x * x < 1.0 ? 1.0 / sqrt(1.0 - x * x) : 0.0)
TRACE_FUNCTION(acos, x * x < 1.0 ? -1.0 / sqrt(1.0 - x * x) : 0.0)
TRACE_FUNCTION(atan, 1.0 / (1.0 + x * x))
TRACE_FUNCTION(sinh, cosh(x))
TRACE_FUNCTION(cosh, sinh(x))
TRACE_FUNCTION(tanh, 1.0 - y * y)
TRACE_FUNCTION(erf, 1.1283791670955126 * exp(-x * x))
TRACE_FUNCTION(erfc, -1.1283791670955126 * exp(-x * x))
TRACE_FUNCTION(degrees, degrees(1.0))
TRACE_FUNCTION(radians, radians(1.0))
TRACE_FUNCTION(frac, 1.0)

#define TRACE_STEPWISE(Result, name) TRACE_INLINE Result name(Traced a) { return name(a.value()); }
TRACE_STEPWISE(Traced, floor) TRACE_STEPWISE(Traced, ceil) TRACE_STEPWISE(Traced, round) TRACE_STEPWISE(Traced, rint)
TRACE_STEPWISE(Traced, trunc) TRACE_STEPWISE(Traced, sign) TRACE_STEPWISE(Traced, step) TRACE_STEPWISE(Traced, nonzero)
TRACE_STEPWISE(bool, isfinite) TRACE_STEPWISE(bool, isnan) TRACE_STEPWISE(bool, isinf) TRACE_STEPWISE(void, print)

TRACE_CALLED Traced pow(Traced a, Traced b) {
    const double x = a.value(), n = b.value(), y = pow(x, n);
    return Traced::of(trace::note(y, a.bits, x != 0.0 ? n * y / x : n == 1.0, b.bits, x > 0.0 ? y * log(x) : 0.0));
}
TRACE_CALLED Traced atan2(Traced a, Traced b) {
    const double y = a.value(), x = b.value(), square = x * x + y * y, scale = square > 0.0 ? 1.0 / square : 0.0;
    return Traced::of(trace::note(atan2(y, x), a.bits, scale * x, b.bits, -scale * y));
}
TRACE_CALLED Traced mod(Traced a, Traced b) {
    return Traced::of(trace::note(mod(a.value(), b.value()), a.bits, 1.0, b.bits, -trunc(a.value() / b.value())));
}
// At a tie each side counts half, as in a central difference.
TRACE_CALLED Traced either(Traced a, Traced b, double chosen) {
    if (a.bits != b.bits && a.value() == b.value()) return Traced::of(trace::note(chosen, a.bits, 0.5, b.bits, 0.5));
    return chosen == a.value() ? a : b;
}
TRACE_CALLED Traced min(Traced a, Traced b) { return either(a, b, min(a.value(), b.value())); }
TRACE_CALLED Traced max(Traced a, Traced b) { return either(a, b, max(a.value(), b.value())); }
TRACE_INLINE Traced clamp(Traced x, Traced low, Traced high) { return min(max(low, x), high); }
TRACE_INLINE Traced approx_rcp(Traced a) { return 1.0 / a; }
TRACE_INLINE Traced approx_div(Traced a, Traced b) { return a / b; }
TRACE_INLINE Traced neg(Traced a) { return -a; }
TRACE_INLINE Traced pos(Traced a) { return a; }
TRACE_INLINE Traced floordiv(Traced a, Traced b) { return floordiv(a.value(), b.value()); }
TRACE_INLINE Traced copysign(Traced a, Traced b) { return a * (copysign(1.0, a.value()) * copysign(1.0, b.value())); }
TRACE_INLINE Traced lerp(Traced a, Traced b, Traced t) { return a * (1.0 - t) + b * t; }
TRACE_INLINE Traced smoothstep(Traced low, Traced high, Traced x) {
    const Traced t = clamp((x - low) / (high - low), 0.0, 1.0);
    return t * t * (3.0 - 2.0 * t);
}

// Warp's own versions of these would take two or three times the entries.
TRACE_CALLED Traced sum_of_products(const Traced* a, int a_stride, const Traced* b, int b_stride, int count) {
    constexpr int GROUP = 6;
    Traced total = 0.0;
    for (int first = 0; first < count; first += GROUP) {
        trace::Operation<2 * GROUP + 1> sum;
        sum.value = total.value();
        sum.follow(total.bits, 1.0);
        for (int k = first; k < count && k < first + GROUP; ++k) sum.add_product(a[k * a_stride].bits, b[k * b_stride].bits);
        total = Traced::of(sum.result());
    }
    return total;
}
typedef vec_t<3, Traced> Traced3;
template <unsigned N> TRACE_INLINE Traced dot(vec_t<N, Traced> a, vec_t<N, Traced> b) { return sum_of_products(a.c, 1, b.c, 1, N); }
TRACE_INLINE Traced dot(vec_t<2, Traced> a, vec_t<2, Traced> b) { return sum_of_products(a.c, 1, b.c, 1, 2); }
TRACE_INLINE Traced dot(Traced3 a, Traced3 b) { return sum_of_products(a.c, 1, b.c, 1, 3); }
template <unsigned N> TRACE_INLINE Traced length(vec_t<N, Traced> a) { return sqrt(dot(a, a)); }
template <unsigned R, unsigned C> TRACE_INLINE Traced ddot(const mat_t<R, C, Traced>& a, const mat_t<R, C, Traced>& b) {
    return sum_of_products(a.data[0], 1, b.data[0], 1, R * C);
}
template <unsigned R, unsigned C> TRACE_CALLED vec_t<R, Traced> mul(const mat_t<R, C, Traced>& a, const vec_t<C, Traced>& b) {
    vec_t<R, Traced> result;
    for (unsigned i = 0; i < R; ++i) result.c[i] = sum_of_products(a.data[i], 1, b.c, 1, C);
    return result;
}
template <unsigned R, unsigned C> TRACE_CALLED vec_t<C, Traced> mul(const vec_t<R, Traced>& a, const mat_t<R, C, Traced>& b) {
    vec_t<C, Traced> result;
    for (unsigned j = 0; j < C; ++j) result.c[j] = sum_of_products(a.c, 1, b.data[0] + j, C, R);
    return result;
}
template <unsigned R, unsigned K, unsigned C>
TRACE_CALLED mat_t<R, C, Traced> mul(const mat_t<R, K, Traced>& a, const mat_t<K, C, Traced>& b) {
    mat_t<R, C, Traced> result;
    for (unsigned k = 0; k < R * C; ++k) result.data[k / C][k % C] = sum_of_products(a.data[k / C], 1, b.data[0] + k % C, C, K);
    return result;
}
TRACE_CALLED Traced3 cross(Traced3 a, Traced3 b) {
    Traced3 result;
    for (int i = 0, j = 1, k = 2; i < 3; j = k, k = i++) {
        trace::Operation<4> sum;
        sum.add_product(a.c[j].bits, b.c[k].bits);
        sum.add_product(a.c[k].bits, b.c[j].bits, -1.0);
        result.c[i] = Traced::of(sum.result());
    }
    return result;
}
// (2 w^2 - 1) x + 2 (v . x) v + 2 `sense` w (v cross x), for the quaternion (v, w)
TRACE_CALLED Traced3 rotated(const quat_t<Traced>& turn, const Traced3& vector, double sense) {
    const Traced axis[3] = {turn.x, turn.y, turn.z};
    const double v[3] = {turn.x.value(), turn.y.value(), turn.z.value()}, w = turn.w.value();
    const double x[3] = {vector.c[0].value(), vector.c[1].value(), vector.c[2].value()};
    const double scale = 2.0 * w * w - 1.0, along = 2.0 * (v[0] * x[0] + v[1] * x[1] + v[2] * x[2]), lever = 2.0 * sense * w;
    Traced3 result;
    for (int i = 0, j = 1, k = 2; i < 3; j = k, k = i++) {
        const double across = v[j] * x[k] - v[k] * x[j];
        trace::Operation<7> sum;
        sum.value = scale * x[i] + along * v[i] + lever * across;
        sum.follow(vector.c[i].bits, 2.0 * v[i] * v[i] + scale);
        sum.follow(vector.c[j].bits, 2.0 * v[i] * v[j] - lever * v[k]);
        sum.follow(vector.c[k].bits, 2.0 * v[i] * v[k] + lever * v[j]);
        sum.follow(axis[i].bits, 2.0 * v[i] * x[i] + along);
        sum.follow(axis[j].bits, 2.0 * v[i] * x[j] + lever * x[k]);
        sum.follow(axis[k].bits, 2.0 * v[i] * x[k] - lever * x[j]);
        sum.follow(turn.w.bits, 4.0 * w * x[i] + 2.0 * sense * across);
        result.c[i] = Traced::of(sum.result());
    }
    return result;
}
TRACE_INLINE Traced3 quat_rotate(const quat_t<Traced>& turn, const Traced3& vector) { return rotated(turn, vector, 1.0); }
TRACE_INLINE Traced3 quat_rotate_inv(const quat_t<Traced>& turn, const Traced3& vector) { return rotated(turn, vector, -1.0); }

#ifdef __CUDA_ARCH__
// Its entry would follow from those of other threads in the same stage, which a sweep cannot order.
TRACE_INLINE Traced atomic_add(Traced* total, Traced part) { return Traced(atomicAdd((double*)total, part.narrowed())); }
#endif

// For kernels/base/tracing.py: each takes a number, a vector or a matrix.
template <typename T> TRACE_INLINE T frozen(T whole) {
    for (unsigned k = 0; k < sizeof(T) / 8; ++k) ((Traced*)&whole)[k] = ((Traced*)&whole)[k].value();
    return whole;
}
template <typename T> TRACE_INLINE T revalued(T whole, T values) {
    for (unsigned k = 0; k < sizeof(T) / 8; ++k) {
        Traced& number = ((Traced*)&whole)[k];
        number = Traced::of(trace::note(((Traced*)&values)[k].value(), number.bits, 1.0));
    }
    return whole;
}

}  // namespace wp

#define float64 Traced
