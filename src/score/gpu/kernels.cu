// The fused kernels, with the instructions that only a GPU has. `tests/kernels/emulator.cpp` stands in for this file.
#include <cuda_fp16.h>

#include <cfloat>

// Two 16-bit floats in a word, the first in its low half.
__device__ inline unsigned narrow(float2 pair) {
    const __half2_raw halves = __float22half2_rn(pair);
    return halves.x | static_cast<unsigned>(halves.y) << 16;
}

__device__ inline float2 widen(unsigned word) {
    return __half22float2(__half2(__ushort_as_half(word & 0xFFFF), __ushort_as_half(word >> 16)));
}

// The warp adds a 16 by 16 matrix times a 16 by 8 one to its sums, of which a lane has two in each of two rows.
__device__ inline void multiply_add(float* upper, float* lower, const unsigned (&left)[4], unsigned top,
                                    unsigned bottom) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])
        : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(top), "r"(bottom));
}

#include "refi.cuh"
#include "wide.cuh"
