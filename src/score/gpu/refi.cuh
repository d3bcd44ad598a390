// ReFi-GAD as one pass on tensor cores: a warp takes sixteen nodes from ranks to scores in its registers.
//
// `refi/model.rs` defines the model, and `refi/tape.rs` writes its numbers in the order in which they are read here.
#pragma once

#include "squares.cuh"

constexpr unsigned RANKS = 5;
// The squares across a node's state, which are also its heads, and across the hidden units.
constexpr int WIDTH = 4;
constexpr int HIDDEN = 8;
constexpr int LAYERS = 4;
constexpr float NORM_EPSILON = 1e-5F;

using State = Square[WIDTH];

// A loop over a range is not always unrolled, and would then move the state out of the registers.
template <typename Visit>
__device__ inline void each(State& state, Visit visit) {
#pragma unroll
    for (int index = 0; index < WIDTH; index++) visit(state[index]);
}

template <int PARTS>
struct Narrowed {
    Operand<PARTS> squares[WIDTH];

    __device__ explicit Narrowed(const State& state) {
#pragma unroll
        for (int index = 0; index < WIDTH; index++) squares[index] = Operand<PARTS>(state[index]);
    }
};

// A softmax over base-2 logits that come sixteen at a time, so that a support set may be of any size.
struct Softmax {
    float largest[2];
    // The lane's part of each node's denominator.
    float total[2];

    // Gives the numerators of `logits`, and rescales what has been `gathered` with the earlier ones.
    __device__ Square weigh(const Square& logits, Square& gathered) {
        float fade[2];
#pragma unroll
        for (int node = 0; node < 2; node++) {
            const float most = fmaxf(largest[node], node_max(logits, node));
            fade[node] = exp2f(largest[node] - most);
            largest[node] = most;
        }
        const Square weights = square_of([&](int node, int at) { return exp2f(logits.at[node][at] - largest[node]); });
        gathered = square_of([&](int node, int at) { return gathered.at[node][at] * fade[node]; });
#pragma unroll
        for (int node = 0; node < 2; node++) total[node] = total[node] * fade[node] + part_sum(weights, node);
        return weights;
    }

    __device__ Square divide(const Square& gathered) const {
        const float share[2] = {1.0F / node_sum(total[0]), 1.0F / node_sum(total[1])};
        return square_of([&](int node, int at) { return gathered.at[node][at] * share[node]; });
    }
};

// Divides each node by the root of `floor` plus `scale` times its sum of squares.
__device__ inline void divide_by_length(State& state, float scale, float floor) {
    float sums[2] = {};
    each(state, [&](const Square& square) {
        sums[0] += dot(square, square, 0);
        sums[1] += dot(square, square, 1);
    });
    const float gain[2] = {rsqrtf(node_sum(sums[0]) * scale + floor), rsqrtf(node_sum(sums[1]) * scale + floor)};
    each(state, [&](Square& square) {
        square = square_of([&](int node, int at) { return square.at[node][at] * gain[node]; });
    });
}

// Ends a residual step, whose products are in `state` already: adds its bias, and normalises.
__device__ inline void normalise(State& state, Tape& weights) {
    constexpr float PER_COLUMN = 1.0F / (WIDTH * SIDE);
    float sums[2] = {};
    each(state, [&](Square& square) {
        const Square bias = weights.vector();
        square = square_of([&](int node, int at) { return square.at[node][at] + bias.at[node][at]; });
        sums[0] += part_sum(square, 0);
        sums[1] += part_sum(square, 1);
    });
    const float mean[2] = {node_sum(sums[0]) * PER_COLUMN, node_sum(sums[1]) * PER_COLUMN};
    each(state, [&](Square& square) {
        square = square_of([&](int node, int at) { return square.at[node][at] - mean[node]; });
    });
    divide_by_length(state, PER_COLUMN, NORM_EPSILON);
    each(state, [&](Square& square) {
        const Square scale = weights.vector();
        const Square shift = weights.vector();
        square =
            square_of([&](int node, int at) { return square.at[node][at] * scale.at[node][at] + shift.at[node][at]; });
    });
}

// What one head gathers from the node itself and from so many squares of support nodes.
template <int PARTS>
__device__ inline Square attend(const Narrowed<PARTS>& input, Tape& weights, Tape& support, unsigned squares) {
    const Square query = weights.linear(input.squares);
    const Square key = weights.linear(input.squares);
    Square gathered = weights.linear(input.squares);
    // The node's own weight starts as 1, a quarter in each lane.
    Softmax softmax{{node_sum(dot(query, key, 0)), node_sum(dot(query, key, 1))}, {0.25F, 0.25F}};
    const Operand<PARTS> queries[] = {Operand<PARTS>(query)};
    for (unsigned square = 0; square < squares; square++) {
        const Operand<PARTS> shares(softmax.weigh(support.linear(queries), gathered));
        support.accumulate(gathered, shares);
    }
    return softmax.divide(gathered);
}

// A residual step whose `inner` function makes `count` squares from the state, which a linear layer then adds to it.
template <int PARTS, typename Inner>
__device__ inline void step(State& state, Tape& weights, int count, Inner inner) {
    const Narrowed<PARTS> input(state);
    for (int index = 0; index < count; index++) {
        const Operand<PARTS> output(inner(input));
        each(state, [&](Square& square) { weights.accumulate(square, output); });
    }
    normalise(state, weights);
}

// Each node's score, in every one of its columns.
__device__ inline Square vote(State& state, Tape& support, unsigned squares) {
    const Narrowed<2> encoded(state);
    each(state, [&](Square& square) { square = support.linear(encoded.squares); });
    divide_by_length(state, 1.0F, FLT_MIN);
    const Narrowed<2> direction(state);
    Softmax softmax{{-FLT_MAX, -FLT_MAX}, {}};
    Square anomalous{};
    for (unsigned square = 0; square < squares; square++) {
        const Square shares = softmax.weigh(support.linear(direction.squares), anomalous);
        const Square labels = support.vector();
        anomalous = square_of(
            [&](int node, int at) { return anomalous.at[node][at] + shares.at[node][at] * labels.at[node][at]; });
    }
    const float sums[2] = {node_sum(part_sum(anomalous, 0)), node_sum(part_sum(anomalous, 1))};
    return softmax.divide(square_of([&](int node, int) { return sums[node]; }));
}

// The encoder's products take `PARTS` parts. The embedding and the vote are small, and always take two.
template <int PARTS>
__device__ inline void refi(const uint4* model, const float* rows, unsigned count, float* scores) {
    const unsigned first = (blockIdx.x * blockDim.x + threadIdx.x) / WARP * SIDE;
    if (first >= count) return;
    const unsigned own[2] = {first + lane() / 4, first + lane() / 4 + 8};
    const uint4 head = model[0];
    const unsigned squares = head.x;
    Tape weights(model + WARP);
    Tape support(model + head.y);

    const Operand<2> ranks[] = {Operand<2>(square_of([&](int node, int at) {
        return own[node] < count && column_of(at) < RANKS ? rows[own[node] * RANKS + column_of(at)] : 0.0F;
    }))};
    State state;
    each(state, [&](Square& square) { square = weights.linear(ranks); });
#pragma unroll 1
    for (int layer = 0; layer < LAYERS; layer++) {
        step<PARTS>(state, weights, WIDTH, [&](const auto& input) { return attend(input, weights, support, squares); });
        step<PARTS>(state, weights, HIDDEN, [&](const auto& input) {
            const Square units = weights.linear(input.squares);
            return square_of([&](int node, int at) { return fmaxf(units.at[node][at], 0.0F); });
        });
    }
    const Square shares = vote(state, support, squares);
#pragma unroll
    for (int node = 0; node < 2; node++) {
        if (lane() % 4 == 0 && own[node] < count) scores[own[node]] = fminf(shares.at[node][0], 1.0F);
    }
}

extern "C" __global__ void __launch_bounds__(128, 3)
    refi_full(const uint4* model, const float* rows, unsigned count, unsigned /*width*/, float* scores) {
    refi<2>(model, rows, count, scores);
}

extern "C" __global__ void __launch_bounds__(128, 4)
    refi_half(const uint4* model, const float* rows, unsigned count, unsigned /*width*/, float* scores) {
    refi<1>(model, rows, count, scores);
}
