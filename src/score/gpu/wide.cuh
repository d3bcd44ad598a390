// The wide detector's trees, one row to a thread. `wide/chain.rs` lays them out.
#pragma once

// It adds the same numbers in the same order as the CPU does, so the scores are the same to the bit.
extern "C" __global__ void wide(const uint4* __restrict__ model, const float* __restrict__ rows, unsigned count,
                                unsigned width, float* __restrict__ scores) {
    const unsigned row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= count) return;
    const float* values = rows + static_cast<size_t>(row) * width;
    const uint4 head = model[0];
    const uint4* forks = model + 1;
    float sum = __uint_as_float(head.x);
    for (unsigned at = 0; at < head.z;) {
        const uint4 fork = forks[at];
        const bool moves = values[fork.x] > __uint_as_float(fork.y);
        sum = moves ? sum + __uint_as_float(fork.z) : sum;
        at = moves ? fork.w >> 16U : fork.w & 0xFFFFU;
    }
    scores[row] = fminf(fmaxf(sum / static_cast<float>(head.y), 0.0F), 1.0F);
}
