name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read

jobs:
  binary:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu, flags: -C target-feature=+crt-static }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu, flags: -C target-feature=+crt-static }
          - { runner: macos-15, target: aarch64-apple-darwin, flags: "" }
          - { runner: macos-15-intel, target: x86_64-apple-darwin, flags: "" }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup default stable
      - run: cargo build --release --locked --target "$TARGET"
        env:
          RUSTFLAGS: ${{ matrix.flags }}
      - name: Check the version, and certify every game
        run: |
          cp "target/$TARGET/release/sandlot" .
          test "$(./sandlot --version)" = "sandlot ${GITHUB_REF_NAME#v}"
          for game in manifests/*; do
            ./sandlot certify "${game#*/}" --strict --require snapshots --runtime process
          done
          tar -czf "sandlot-$TARGET.tar.gz" sandlot LICENSE README.md
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: sandlot-*.tar.gz

  image:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, architecture: amd64 }
          - { runner: ubuntu-24.04-arm, architecture: arm64 }
    runs-on: ${{ matrix.runner }}
    env:
      ARCHITECTURE: ${{ matrix.architecture }}
    steps:
      - uses: actions/checkout@v4
      - run: |
          image="sandlot:${GITHUB_REF_NAME#v}"
          docker build --tag "$image" .
          docker run --rm "$image" solve at-bat
          docker save "$image" | gzip > "sandlot-image-$ARCHITECTURE.tar.gz"
      - uses: actions/upload-artifact@v4
        with:
          name: image-${{ matrix.architecture }}
          path: sandlot-*.tar.gz

  publish:
    needs: [binary, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: |
          sha256sum sandlot-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes sandlot-* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
