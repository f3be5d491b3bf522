# From the repository's root: docker build -f docker/Dockerfile -t jmsgate .

FROM rust:1-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked \
    && install -D --strip target/release/jmsgate /out/bin/jmsgate \
    && install -d -m 700 /out/root/data

# The C library and CA certificates. It has no shell and no package manager.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /out/bin/jmsgate /usr/local/bin/jmsgate
# A new volume takes its owner and mode from this directory.
COPY --from=build --chown=65532:65532 /out/root/ /

# On this address the gateway refuses to start until it has a credential.
ENV JMSGATE_LISTEN=0.0.0.0:8888 \
    JMSGATE_DATA=/data \
    JMSGATE_URL=http://127.0.0.1:8888
USER 65532:65532
VOLUME /data
EXPOSE 8888
# The start period leaves time to replay a long journal.
HEALTHCHECK --interval=10s --timeout=5s --start-period=2m CMD ["jmsgate", "health"]
ENTRYPOINT ["jmsgate"]
CMD ["serve"]
