// Runs the GPU's kernels on a CPU, slowly, so that tests need no GPU: emulator KERNEL THREADS COUNT WIDTH
//
// It reads the rows and then the model from standard input, and writes the scores. The lanes of a warp take turns,
// each running until it needs something of the others.
#include <ucontext.h>

#include <array>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstdio>
#include <functional>
#include <map>
#include <string>
#include <vector>

// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's names
#define __device__
#define __global__
#define __launch_bounds__(...)

struct uint4 {
    unsigned x, y, z, w;
};

struct float2 {
    float x, y;
};

static struct {
    unsigned x;
} blockIdx, blockDim{32}, threadIdx;

static std::array<ucontext_t, 32> lanes;
static ucontext_t scheduler;
static unsigned turn;

// What every lane offers. There are two sets, since one lane makes its next offer before another has read the last.
template <typename Offer>
static const std::array<Offer, 32>& exchange(const Offer& own) {
    static std::array<Offer, 32> offers[2];
    auto& current = offers[turn % 2];
    current[threadIdx.x] = own;
    swapcontext(&lanes[threadIdx.x], &scheduler);
    return current;
}

static float __shfl_xor_sync(unsigned /*lanes*/, float own, unsigned bits) { return exchange(own)[threadIdx.x ^ bits]; }
static float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
static uint4 __ldg(const uint4* cell) { return *cell; }
// NOLINTEND(bugprone-reserved-identifier)

static float rsqrtf(float value) { return 1.0F / std::sqrt(value); }

using Halves = std::array<_Float16, 2>;

static unsigned narrow(float2 pair) {
    return std::bit_cast<unsigned>(Halves{static_cast<_Float16>(pair.x), static_cast<_Float16>(pair.y)});
}

static float2 widen(unsigned word) {
    const auto halves = std::bit_cast<Halves>(word);
    return {static_cast<float>(halves[0]), static_cast<float>(halves[1])};
}

// `mma.m16n8k16`, whose layout is in NVIDIA's manual of PTX.
static void multiply_add(float* upper, float* lower, const unsigned (&left)[4], unsigned top, unsigned bottom) {
    const auto& all =
        exchange(std::array{widen(left[0]), widen(left[1]), widen(left[2]), widen(left[3]), widen(top), widen(bottom)});
    for (unsigned sum = 0; sum < 4; sum++) {
        for (unsigned pair = 0; pair < 8; pair++) {
            const float2 row = all[threadIdx.x / 4 * 4 + pair % 4][sum / 2 + pair / 4 * 2];
            const float2 column = all[(threadIdx.x % 4 * 2 + sum % 2) * 4 + pair % 4][4 + pair / 4];
            (sum < 2 ? upper : lower)[sum % 2] += row.x * column.x + row.y * column.y;
        }
    }
}

#include "../../src/score/gpu/refi.cuh"
#include "../../src/score/gpu/wide.cuh"

static std::function<void()> launch;
static bool has_ended;

static void run_warp() {
    static std::array<std::array<char, 65536>, WARP> stacks;
    const auto run_lane = [] {
        launch();
        has_ended = true;
    };
    for (unsigned index = 0; index < WARP; index++) {
        getcontext(&lanes[index]);
        lanes[index].uc_stack = {stacks[index].data(), 0, stacks[index].size()};
        lanes[index].uc_link = &scheduler;
        makecontext(&lanes[index], run_lane, 0);
    }
    for (has_ended = false; !has_ended; turn++) {
        for (threadIdx.x = 0; threadIdx.x < WARP; threadIdx.x++) swapcontext(&scheduler, &lanes[threadIdx.x]);
    }
}

int main(int /*count*/, char** arguments) {
    const std::map<std::string, decltype(&wide)> kernels{
        {"wide", wide}, {"refi_full", refi_full}, {"refi_half", refi_half}};
    const auto number = [&](int index) { return static_cast<unsigned>(std::stoul(arguments[index])); };
    const unsigned count = number(3);
    const unsigned width = number(4);
    std::vector<float> rows(static_cast<size_t>(count) * width);
    if (std::fread(rows.data(), sizeof(float), rows.size(), stdin) != rows.size()) return 1;
    std::vector<uint4> model;
    for (uint4 cell; std::fread(&cell, sizeof cell, 1, stdin) == 1;) model.push_back(cell);

    std::vector<float> scores(count, NAN);
    launch = [&] { kernels.at(arguments[1])(model.data(), rows.data(), count, width, scores.data()); };
    for (blockIdx.x = 0; blockIdx.x * WARP < number(2); blockIdx.x++) run_warp();
    return std::fwrite(scores.data(), sizeof(float), count, stdout) == count ? 0 : 1;
}
