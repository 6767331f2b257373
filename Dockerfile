FROM node:22-bookworm-slim AS verifier
COPY sdk /src/sdk
RUN mkdir -p /src/console/web && npm --prefix /src/sdk ci --ignore-scripts && npm --prefix /src/sdk run build

FROM rust:1.95-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends libclang-dev libtss2-dev
WORKDIR /src
COPY . .
COPY --from=verifier /src/sdk/dist/verify.html console/web/
RUN cargo build --locked --release --package tenzro --package tenzro-evidence --features tenzro/tpm

# It has no Node.js or Python. For servers over stdio, build an image from this one; or reach them over HTTP.
FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates libtss2-esys-3.0.2-0 libtss2-tctildr0 libtss2-tcti-device0 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /data tenzro \
    && install -d -o tenzro -m 700 /data
COPY --from=build /src/target/release/tenzro /src/target/release/tenzro-verify /usr/local/bin/
USER 10001:10001
ENV TENZRO_DATA_DIR=/data
VOLUME /data
EXPOSE 8545
ENTRYPOINT ["tenzro"]
CMD ["node", "--config", "/data/node.toml", "--listen", "0.0.0.0:8545"]
