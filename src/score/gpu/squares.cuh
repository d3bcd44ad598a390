// Sixteen nodes by sixteen columns, spread over the registers of a warp as its tensor cores take them.
#pragma once

constexpr unsigned WARP = 32;
constexpr int SIDE = 16;

// A lane has two nodes, lane / 4 and the eighth after it, and four columns of each. Four lanes share a node.
struct Square {
    float at[2][4];
};

__device__ inline unsigned lane() { return threadIdx.x % WARP; }

// The number in its square of one of the lane's four columns.
__device__ inline unsigned column_of(int column) { return lane() % 4 * 2 + column % 2 + column / 2 * 8; }

template <typename Cell>
__device__ inline Square square_of(Cell cell) {
    Square square;
#pragma unroll
    for (int index = 0; index < 8; index++) square.at[index / 4][index % 4] = cell(index / 4, index % 4);
    return square;
}

// The lane's part of a node's dot product.
__device__ inline float dot(const Square& left, const Square& right, int node) {
    const float* a = left.at[node];
    const float* b = right.at[node];
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3];
}

__device__ inline float part_sum(const Square& square, int node) {
    return square.at[node][0] + square.at[node][1] + square.at[node][2] + square.at[node][3];
}

// The sum of the four lanes' parts.
__device__ inline float node_sum(float part) {
    part += __shfl_xor_sync(~0U, part, 1);
    return part + __shfl_xor_sync(~0U, part, 2);
}

__device__ inline float node_max(const Square& square, int node) {
    float most = fmaxf(fmaxf(square.at[node][0], square.at[node][1]), fmaxf(square.at[node][2], square.at[node][3]));
    most = fmaxf(most, __shfl_xor_sync(~0U, most, 1));
    return fmaxf(most, __shfl_xor_sync(~0U, most, 2));
}

// A square in 16-bit floats. A second part holds what the first rounded away, which makes 22 bits in all.
template <int PARTS>
struct Operand {
    unsigned parts[PARTS][4];

    Operand() = default;

    __device__ explicit Operand(const Square& square) {
#pragma unroll
        for (int index = 0; index < 4; index++) {
            const int column = index / 2 * 2;
            float2 pair{square.at[index % 2][column], square.at[index % 2][column + 1]};
#pragma unroll
            for (int part = 0; part < PARTS; part++) {
                parts[part][index] = narrow(pair);
                const float2 kept = widen(parts[part][index]);
                pair = {pair.x - kept.x, pair.y - kept.y};
            }
        }
    }
};

// A model's numbers, in the order in which a kernel needs them. Each lane takes sixteen bytes at a time.
class Tape {
   public:
    __device__ explicit Tape(const uint4* start) : next_(start + lane()) {}

    // A number for each column, the same for every node.
    __device__ Square vector() {
        const uint4 cell = take();
        const unsigned bits[4] = {cell.x, cell.y, cell.z, cell.w};
        return square_of([&](int, int column) { return __uint_as_float(bits[column]); });
    }

    // Adds the product of `input` and the next square of weights. That of their second parts is too small to count.
    template <int PARTS>
    __device__ void accumulate(Square& sum, const Operand<PARTS>& input) {
#pragma unroll
        for (int part = 0; part < PARTS; part++) {
            const uint4 weights = take();
#pragma unroll
            for (int other = 0; part + other < PARTS; other++) {
                multiply_add(&sum.at[0][0], &sum.at[1][0], input.parts[other], weights.x, weights.y);
                multiply_add(&sum.at[0][2], &sum.at[1][2], input.parts[other], weights.z, weights.w);
            }
        }
    }

    // The next sixteen outputs of a linear layer.
    template <int PARTS, int SQUARES>
    __device__ Square linear(const Operand<PARTS> (&inputs)[SQUARES]) {
        Square sum = vector();
#pragma unroll
        for (int square = 0; square < SQUARES; square++) accumulate(sum, inputs[square]);
        return sum;
    }

   private:
    __device__ uint4 take() {
        next_ += WARP;
        return __ldg(next_ - WARP);
    }

    const uint4* next_;
};
