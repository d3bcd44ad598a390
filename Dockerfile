FROM rust:1.100-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked && strip target/release/edgeprint

# The GPU image: docker build --target cuda .
FROM nvidia/cuda:13.0.1-devel-ubuntu24.04 AS cuda-build
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates libssl-dev pkg-config
COPY --from=rust:1.100-bookworm /usr/local/cargo /usr/local/cargo
COPY --from=rust:1.100-bookworm /usr/local/rustup /usr/local/rustup
ENV RUSTUP_HOME=/usr/local/rustup CARGO_HOME=/usr/local/cargo PATH=/usr/local/cargo/bin:$PATH
ARG CUDA_COMPUTE_CAP=90
WORKDIR /src
COPY . .
RUN cargo build --release --locked --features cuda && strip target/release/edgeprint

FROM nvidia/cuda:13.0.1-runtime-ubuntu24.04 AS cuda
RUN useradd --uid 10001 --create-home edgeprint && install -d -o edgeprint /data
COPY --from=cuda-build /src/target/release/edgeprint /usr/local/bin/
USER edgeprint
WORKDIR /data
ENTRYPOINT ["edgeprint"]

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates libssl3 && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --create-home edgeprint && install -d -o edgeprint /data
COPY --from=build /src/target/release/edgeprint /usr/local/bin/
USER edgeprint
WORKDIR /data
ENTRYPOINT ["edgeprint"]
