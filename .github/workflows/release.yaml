name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  tests:
    uses: ./.github/workflows/ci.yaml
  publish:
    needs: tests
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      attestations: write
      contents: write
      id-token: write
      packages: write
    container:
      image: rust:1.95-bookworm
      # buildah makes namespaces of its own.
      options: --privileged
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: actions/download-artifact@v4
        with:
          path: target/binaries
      - id: release
        run: cargo xtask release --binaries target/binaries
        env:
          REGISTRY_USER: ${{ github.actor }}
          REGISTRY_PASSWORD: ${{ github.token }}
      # GitHub attests only for public repositories, unless the plan includes more.
      - uses: actions/attest-build-provenance@v2
        if: ${{ !github.event.repository.private }}
        with:
          subject-checksums: target/dist/SHA256SUMS
      - uses: actions/attest-build-provenance@v2
        if: ${{ !github.event.repository.private }}
        with:
          subject-name: ${{ steps.release.outputs.image }}
          subject-digest: ${{ steps.release.outputs.digest }}
      - run: |
          apt-get update -qq && apt-get install -qq --yes gh
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --prerelease="$IS_PRERELEASE" \
            --notes "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME/CHANGELOG.md" target/dist/*
        env:
          GH_TOKEN: ${{ github.token }}
          IS_PRERELEASE: ${{ contains(github.ref_name, '-') }}
