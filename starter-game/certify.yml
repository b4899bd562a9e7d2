name: certify
on: [push, pull_request]

jobs:
  certify:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      # sandlot is on no package index yet. Set the variable SANDLOT_GIT to its repository's address.
      - name: Install sandlot
        env:
          SANDLOT_GIT: ${{ vars.SANDLOT_GIT }}
        run: cargo install --locked --git "${SANDLOT_GIT:?set this variable in the settings}" sandlot-runner
      - run: TEST_COMMAND
      - run: sandlot build --version "0+$GITHUB_RUN_NUMBER"
      - run: sandlot certify . --strict
