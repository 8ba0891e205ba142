# For GitHub Actions: copy to .github/workflows/rig.yml. It expects a checkout of mercygen in
# third_party/mercygen, recordings in logs/ and rig.toml. For a real unit, use a self-hosted runner
# that is wired to it, and set RIG_TARGET.
name: rig
on: [push, pull_request]

permissions:
  contents: read

jobs:
  replay:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      RIG_TARGET: loopback-udp
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "./third_party/mercygen[targets,vehicle]"
      - run: mercygen generate -o gen --config rig.toml
      - run: >
          mercygen replay logs --code gen --config rig.toml --target "$RIG_TARGET"
          --junit results/replay.xml --html results/replay.html --record results/records
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: replay
          path: results
