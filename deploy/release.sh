#!/usr/bin/env bash
# Builds and checks what a release ships. deploy.mk has a target for each use.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
module=github.com/pennant-fleet/pennant

# build DIR writes the static programs for GOOS and GOARCH.
build() {
  CGO_ENABLED=0 go build -trimpath -o "$1/" \
    -ldflags "-s -w ${VERSION:+-X $module/services/internal/version.Release=$VERSION}" ./services/cmd/...
}

# archives OS/ARCH... writes one archive for each, and their checksums, to dist/.
archives() {
  mkdir -p dist
  rm -rf dist/pennant-* dist/SHA256SUMS
  for platform; do
    local name=pennant-${VERSION:+$VERSION-}${platform/\//-}
    echo "building $name"
    mkdir -p "dist/$name/deploy"
    GOOS=${platform%/*} GOARCH=${platform#*/} build "dist/$name"
    # `pennant join` prints a command that names the agent's chart by this path.
    cp -R deploy/charts deploy/monitoring deploy/compose.yaml "dist/$name/deploy/"
    find . -maxdepth 1 \( -name README.md -o -name 'LICENSE*' \) -exec cp {} "dist/$name/" \;
    if [ "${platform%/*}" = windows ]; then
      (cd dist && zip -qr "$name.zip" "$name")
    else
      tar -czf "dist/$name.tar.gz" -C dist "$name"
    fi
    rm -r "dist/$name"
  done
  (cd dist && $(command -v sha256sum || echo shasum -a 256) pennant-* >SHA256SUMS)
}

# outside moves to an empty folder that goes with the script.
outside() {
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  cd "$scratch"
}

demo() {
  "$1" demo --exit
  echo "the demo ran from $1"
}

check-archive() {
  local archive
  archive=$(ls "$root"/dist/pennant-*"$(go env GOOS)-$(go env GOARCH)".tar.gz)
  outside
  tar -xzf "$archive"
  demo "$PWD"/pennant-*/pennant
}

# check-install installs the last commit as a user would, with git sent to this
# checkout in place of the module's address.
check-install() {
  local commit
  commit=$(git rev-parse HEAD)
  outside
  GOBIN=$PWD GOWORK=off GOPRIVATE=$module \
    GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$root.insteadOf" GIT_CONFIG_VALUE_0="https://$module" \
    go install "$module/services/cmd/pennant@$commit"
  demo "$PWD/pennant"
}

case ${1:-} in
  build | archives | check-archive | check-install) "$@" ;;
  *) echo "usage: $0 build DIR | archives OS/ARCH... | check-archive | check-install" >&2; exit 2 ;;
esac
