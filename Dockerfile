# The referee and the bundled players of every game. On Linux, `sandlot build` makes
# the same image from the binary at hand; this builds it from source.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
# Naming the target keeps the static flag away from build scripts and macros.
RUN target="$(rustc --print host-tuple)" \
 && RUSTFLAGS='-C target-feature=+crt-static' cargo build --release --locked --target "$target" \
 && cp "target/$target/release/sandlot" /sandlot

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /sandlot /usr/local/bin/sandlot
ENV PATH=/usr/local/bin
LABEL sandlot.image=source
# No USER: coworld mounts a workspace that only its owner and root can enter.
ENTRYPOINT ["/usr/local/bin/sandlot"]
