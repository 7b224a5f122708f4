// The trace: a record of arithmetic, which is swept backward for the adjoint. See docs/architecture.md#gradients.
//
// A traced number is a float64 whose bits are a signalling NaN that points to its entry. So it fits any array or
// struct, and any copy keeps it. Arithmetic that is not traced turns it into a quiet NaN, which cannot go unnoticed.

namespace trace {

typedef unsigned long long Bits;
typedef long long Word;

#define TRACE_INLINE CUDA_CALLABLE inline __attribute__((always_inline))

// One operation: its result, and its derivatives by up to two earlier entries. One that follows from more takes
// several entries in a row, of which the last stands for it.
struct Entry {
    double value, by_first, by_second;
    int first, second : 31;  // how many entries away they are; zero for none
    unsigned continues : 1;  // the entry before it is of the same operation
};

// A thread takes entries a chunk at a time. This header stands in place of a chunk's first entry.
struct State;
struct Chunk {
    State* state;
    Entry* earlier;  // the end of the chunk that its thread filled before, in the same stage; or null
    Entry* end;  // if it is its thread's last of the stage; or null
};
constexpr int CHUNK = 64;
constexpr Bits CHUNK_MASK = CHUNK * sizeof(Entry) - 1;

// Its words are numbered in kernels/adjoint/trace.py.
struct State {
    Entry* entries;
    double* adjoints;  // two sets, each with one for every entry
    Entry** cursors;  // by thread: its next entry
    Word capacity;  // in chunks
    Word has_threads;  // or else one cursor serves all
    Word used;  // chunks; more than `capacity` once it has overflowed
    Word suspect;  // the reason to give if a traced number is made a float32 now
    Word refusal;  // the reason why the gradient would be incomplete, or zero
};

#ifdef __CUDA_ARCH__
TRACE_INLINE int thread() { return blockIdx.x * blockDim.x + threadIdx.x; }
TRACE_INLINE Word take_one(Word* count) { return atomicAdd((Bits*)count, 1ull); }
TRACE_INLINE void add_to(double* total, double part) { atomicAdd(total, part); }
#else
static int current_thread;  // matters only where the CPU takes indices as a GPU would
TRACE_INLINE int thread() { return current_thread; }
TRACE_INLINE Word take_one(Word* count) { return (*count)++; }
TRACE_INLINE void add_to(double* total, double part) { *total += part; }
#undef builtin_tid1d
#define builtin_tid1d() (trace::current_thread = wp::linear_tid<wp_linear_tid>(task_index, dim))
#endif

union Number {
    Bits bits;
    double real;
};
constexpr Bits TAG = 0x7FF4;

TRACE_INLINE Bits bits_of(double real) { Number n; n.real = real; return n.bits; }
TRACE_INLINE bool is_traced(Bits bits) { return bits >> 48 == TAG; }
TRACE_INLINE Entry* entry_of(Bits bits) { return (Entry*)(bits << 16 >> 11); }
TRACE_INLINE Chunk* chunk_of(Entry* entry) { return (Chunk*)((Bits)entry & ~CHUNK_MASK); }
TRACE_INLINE State* state_of(Bits bits) { return chunk_of(entry_of(bits))->state; }

TRACE_INLINE double value_of(Bits bits) {
    Number n;
    n.bits = bits;
    return is_traced(bits) ? entry_of(bits)->value : n.real;
}

CUDA_CALLABLE inline __attribute__((noinline)) Entry* next_chunk(State* state, Entry* earlier) {
    const Word number = take_one(&state->used);
    if (number >= state->capacity) return nullptr;
    Entry* first = state->entries + number * CHUNK;
    *(Chunk*)first = {state, earlier, nullptr};
    for (int k = 0; k < CHUNK; ++k) state->adjoints[number * CHUNK + k] = 0.0;
    for (int k = 0; k < CHUNK; ++k) state->adjoints[(state->capacity + number) * CHUNK + k] = 0.0;
    return first + 1;
}

// `count` entries in a row, or null once the trace is full. Operations then give plain numbers, so that the kernel
// still takes the right branches.
TRACE_INLINE Entry* reserve(State* state, int count) {
    Entry** cursor = state->cursors + (state->has_threads ? thread() : 0);
    Entry* entry = *cursor;
    if ((-(Bits)entry & CHUNK_MASK) < count * sizeof(Entry)) {
        if (state->used > state->capacity || !(entry = next_chunk(state, entry))) return nullptr;
    }
    *cursor = entry + count;
    return entry;
}

TRACE_INLINE Bits number_of(Entry* entry) { return TAG << 48 | (Bits)entry >> 5; }
TRACE_INLINE int offset_of(Bits bits, Entry* from) { return is_traced(bits) ? (int)(entry_of(bits) - from) : 0; }

TRACE_INLINE Bits append(State* state, double value, Bits first, double by_first, Bits second, double by_second) {
    Entry* entry = reserve(state, 1);
    if (!entry) return bits_of(value);
    *entry = {value, by_first, by_second, offset_of(first, entry), offset_of(second, entry), 0};
    return number_of(entry);
}

// An operation that follows from up to N numbers.
template <int N> struct Operation {
    double value = 0.0, slopes[N + 1];
    Bits numbers[N + 1];
    int count = 0;

    TRACE_INLINE void follow(Bits number, double slope) {
        numbers[count] = number, slopes[count] = slope;
        count += is_traced(number) && slope != 0.0;
    }
    TRACE_INLINE void add_product(Bits a, Bits b, double factor = 1.0) {
        const double x = value_of(a), y = value_of(b);
        value += factor * x * y;
        follow(a, factor * (a == b ? 2.0 * y : y));
        if (a != b) follow(b, factor * x);
    }
    TRACE_INLINE Bits result() {
        Entry* entry = count ? reserve(state_of(numbers[0]), (count + 1) / 2) : nullptr;
        if (!entry) return bits_of(value);
        numbers[count] = 0, slopes[count] = 0.0;
        for (int k = 0; k < count; k += 2, ++entry)
            *entry = {value, slopes[k], slopes[k + 1], offset_of(numbers[k], entry), offset_of(numbers[k + 1], entry), k > 0};
        return number_of(entry - 1);
    }
};

CUDA_CALLABLE inline __attribute__((noinline)) Bits note(double value, Bits a, double by_a, Bits b = 0, double by_b = 0.0) {
    if (!is_traced(a) && !is_traced(b)) return bits_of(value);
    return append(state_of(is_traced(a) ? a : b), value, a, by_a, b, by_b);
}

// A number that follows from no other. With a `reason`, a gradient that needs it is refused.
TRACE_INLINE Bits input(State* state, double value, int reason = 0) { return append(state, value, 0, 0.0, 0, reason); }

TRACE_INLINE double* adjoint_of(State* state, int set, Entry* entry) {
    return state->adjoints + set * state->capacity * CHUNK + (entry - state->entries);
}

// Ends a thread's part of a stage.
TRACE_INLINE void close(State* state, int thread) {
    if (Entry* end = state->cursors[thread]) chunk_of(end - 1)->end = end;
    state->cursors[thread] = nullptr;
}

// If that chunk was a thread's last, hand the adjoints of all its entries on to those that they follow from.
TRACE_INLINE void sweep(State* state, int set, Word chunk) {
    for (Entry* end = ((Chunk*)(state->entries + chunk * CHUNK))->end; end; end = chunk_of(end - 1)->earlier) {
        Entry* header = (Entry*)chunk_of(end - 1);
        double* adjoint = adjoint_of(state, set, end - 1);
        double handed = 0.0;
        for (Entry* entry = end - 1; entry > header; --entry, --adjoint) {
            const double weight = *adjoint + handed;
            handed = entry->continues ? weight : 0.0;
            if (weight == 0.0) continue;
            if (entry->first) add_to(adjoint + entry->first, weight * entry->by_first);
            if (entry->second) add_to(adjoint + entry->second, weight * entry->by_second);
            if (entry->first | entry->second) *adjoint = 0.0;
            else if (entry->by_second != 0.0) state->refusal = (Word)entry->by_second;
        }
    }
}

}  // namespace trace
