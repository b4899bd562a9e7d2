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
          # A static glibc would load the host's own modules to look a name up, and can crash in them.
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup default stable && rustup target add "$TARGET"
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update && sudo apt-get install -y musl-tools
          echo "CC_${TARGET//-/_}=musl-gcc" >> "$GITHUB_ENV"
      - run: cargo build --release --locked --target "$TARGET"
      - name: Check the version, and certify every game
        run: |
          cp "target/$TARGET/release/sandlot" .
          test "$(./sandlot --version)" = "sandlot ${GITHUB_REF_NAME#v}"
          for game in manifests/*; do
            ./sandlot certify "${game#*/}" --strict --require snapshots --runtime process
          done
          tar -czf "sandlot-$TARGET.tar.gz" sandlot LICENSE README.md
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Build the wheel around that executable, and play with it
        env:
          # The module cannot be static, so on Linux zig links it against a glibc that is old enough.
          MATURIN_PEP517_ARGS: ${{ runner.os == 'Linux' && '--zig --compatibility manylinux2014' || '' }}
        run: |
          pip install uv 'maturin[zig]'
          uv build --wheel --no-build-isolation --config-setting executable=sandlot --out-dir wheel
          mv wheel/*.whl .
          uvx --from ./*.whl sandlot run-episode bottom-of-the-ninth
          uvx --from ./*.whl python -I -c 'import sandlot; assert sandlot.run("at-bat", lambda *_: {}).completed'
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: |
            sandlot-*.tar.gz
            sandlot-*.whl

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
