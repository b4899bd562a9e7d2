# The referee and the bundled players of every game. On Linux, `sandlot build` makes
# the same image from the binary at hand; this builds it from source.
FROM rust:1.95-bookworm AS build
# With `dev` it builds in a fraction of the time, and plays more slowly.
ARG PROFILE=release
WORKDIR /source
COPY . .
# Naming the target keeps the static flag away from build scripts and macros.
RUN RUSTFLAGS='-C target-feature=+crt-static' cargo install --locked --path . --root /built \
    --profile "$PROFILE" --target "$(rustc --print host-tuple)"

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /built/bin/sandlot /usr/local/bin/sandlot
ENV PATH=/usr/local/bin
LABEL sandlot.image=source
# No USER: coworld mounts a workspace that only its owner and root can enter.
ENTRYPOINT ["/usr/local/bin/sandlot"]
