# permatrix with what the agent and most hooks need. docs/reference/isolation.md has the command that runs it.
FROM rust:1-bookworm AS build
COPY . /source
RUN cargo install --locked --path /source/harness --root /built

FROM node:22-bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl git jq procps python3 \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -m 1777 /cache
COPY --from=build /built/bin/permatrix /usr/local/bin/permatrix
# The image holds no agent. Whoever runs it downloads one, into a volume that any user may write to.
ENV PERMATRIX_CACHE=/cache npm_config_cache=/cache/npm
USER node
ENTRYPOINT ["permatrix"]
