FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /source/target/release/policy /usr/local/bin/policy
USER 1000
CMD ["policy"]
