# To release: set the version in Cargo.toml and .claude-plugin/plugin.json, run .ci/release, and push a `v…` tag. This
# publishes to npm, crates.io and GitHub. Neither workflow has been run yet. Before the first release:
#
# 1. Set `repository` in Cargo.toml, and inherit it in each crate. Until then this refuses to publish.
# 2. npm trusts a workflow only for a package that exists. Publish a placeholder version of each of the six packages by
#    hand, and make this file its trusted publisher. No npm token is stored.
# 3. Add the secret CARGO_REGISTRY_TOKEN.
# 4. Afterwards, put `npx tripline@latest install` where the README and messages name `cargo install --path .`.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - run: npm/check_release.py Cargo.toml "$GITHUB_REF_NAME" "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"

  build:
    needs: check
    strategy:
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-latest, target: aarch64-apple-darwin }
          - { os: macos-latest, target: x86_64-apple-darwin }
          - { os: windows-latest, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    env:
      # No shared glibc on Linux, and no Visual C++ runtime on Windows. macOS has no such choice, and ignores it.
      # crates/bin/build.rs says why Linux builds are not position-independent.
      RUSTFLAGS: -Ctarget-feature=+crt-static ${{ contains(matrix.target, 'linux') && '-Crelocation-model=static' || '' }}
    steps:
      - uses: actions/checkout@v6
      - run: rustup target add ${{ matrix.target }}
      - run: cargo build --release --locked --target ${{ matrix.target }}
      - if: matrix.target != 'x86_64-apple-darwin'
        run: target/${{ matrix.target }}/release/tripline demo
      - run: .ci/package target/${{ matrix.target }}/release ${{ matrix.target }} dist
      - uses: actions/upload-artifact@v6
        with:
          name: archive-${{ matrix.target }}
          path: dist/*

  # Every package is made before any is published, since a registry takes a version only once.
  package:
    needs: build
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - run: cargo package --workspace --locked
      - uses: actions/download-artifact@v7
        with:
          pattern: archive-*
          path: dist
          merge-multiple: true
      - run: npm/pack.py dist dist/*.tar.gz
      - uses: actions/upload-artifact@v6
        with:
          name: packages
          path: dist/*

  # By trusted publishing: npm exchanges this job's identity for a short-lived token. docs/development.md has the set-up.
  npm:
    needs: package
    runs-on: ubuntu-24.04
    permissions:
      id-token: write
    steps:
      # Trusted publishing needs Node 22.14 and npm 11.5.1, or later.
      - uses: actions/setup-node@v6
        with:
          node-version: "^24.5"
      - uses: actions/download-artifact@v7
        with:
          name: packages
      - name: Publish the platforms' packages, then the one that depends on them
        run: |
          for package in ./tripline-[a-z]*.tgz ./tripline-[0-9]*.tgz; do
            npm publish "$package"
          done

  crates:
    needs: package
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - run: cargo publish --workspace --locked
        env:
          CARGO_REGISTRY_TOKEN: ${{ secrets.CARGO_REGISTRY_TOKEN }}

  # After npm, because marketplace.json names the packages there.
  github:
    needs: npm
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: packages
      - run: sha256sum -- *.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes -- *.tar.gz SHA256SUMS marketplace.json
        env:
          GH_TOKEN: ${{ github.token }}
