# From the top of the repository: docker build -f conf/Dockerfile -t nacre .

FROM rust:1.100-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    cargo install --locked --path . --root /out

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 8848 --user-group --no-create-home --home-dir /var/lib/nacre --shell /usr/sbin/nologin nacre \
    && install -d -o nacre -g nacre -m 700 /var/lib/nacre
COPY --from=build /out/bin/nacre /usr/local/bin/nacre

USER 8848:8848
WORKDIR /var/lib/nacre
VOLUME /var/lib/nacre
# This address turns authentication on.
ENV NACRE_BIND=0.0.0.0
EXPOSE 8848 9848 9849
HEALTHCHECK --interval=5s --start-period=5m \
    CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:8848/nacos/v1/console/health/readiness"]
ENTRYPOINT ["nacre"]
CMD ["serve"]
