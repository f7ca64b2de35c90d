# For GitHub Actions: move this file to .github/workflows/, and set the repository variable CALIBRATE_SOURCE to what
# you installed calibrate from (a wheel's path, or git+URL@COMMIT). Other CI systems need only the `run` lines.
name: calibrate
on: pull_request
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install "${SOURCE:?set the repository variable CALIBRATE_SOURCE}"
        env:
          SOURCE: ${{ vars.CALIBRATE_SOURCE }}
      # List your env files and manifests under [check] in fleet.toml, so that what is really deployed is judged.
      - run: |
          calibrate check --baseline-ref "origin/$GITHUB_BASE_REF" --strict --scenarios scenarios --format markdown \
            | tee -a "$GITHUB_STEP_SUMMARY"
      - run: pytest scenarios/ --junitxml=scenarios.xml
