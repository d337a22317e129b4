#!/usr/bin/env bash
# Puts permatrix on the PATH of the steps that follow.
set -euo pipefail

root=$RUNNER_TEMP/permatrix
name=permatrix
[[ $RUNNER_OS != Windows ]] || name+=.exe
mkdir -p "$root/bin"

refuse() {
    echo "::error::$1"
    exit 3
}

# Saves a file of the release. Fails where there is no such file, and ends the step on any other trouble.
download() {
    local status
    status=$(curl --silent --show-error --location --retry 3 --write-out '%{http_code}' --output "$root/$1" \
        "$GITHUB_SERVER_URL/$ACTION_REPOSITORY/releases/download/$tag/$1") || refuse "Cannot download $1 of release $tag."
    [[ $status == 200 || $status == 404 ]] || refuse "The download of $1 of release $tag ended with status $status."
    [[ $status == 200 ]]
}

# Fails where no release has a binary of this very commit for this runner.
take_release() {
    local target folder expected actual
    case $RUNNER_OS-${RUNNER_ARCH:-} in
        Linux-X64) target=x86_64-unknown-linux-gnu ;;
        Linux-ARM64) target=aarch64-unknown-linux-gnu ;;
        macOS-ARM64) target=aarch64-apple-darwin ;;
        macOS-X64) target=x86_64-apple-darwin ;;
        Windows-X64) target=x86_64-pc-windows-msvc ;;
        *) return 1 ;;
    esac
    [[ -n ${ACTION_REPOSITORY:-} ]] || return 1
    tag=v$(sed -n 's/^version = "\(.*\)"/\1/p' "$GITHUB_ACTION_PATH/Cargo.toml")
    # A later commit has the same version number, and another suite.
    [[ $ACTION_REF == "$tag" ]] || { download COMMIT && [[ $ACTION_REF == "$(< "$root/COMMIT")" ]]; } || return 1
    folder=permatrix-$tag-$target
    download "$folder.tar.gz" || return 1
    download SHA256SUMS || refuse "Release $tag has no checksums."
    expected=$(awk -v file="$folder.tar.gz" '$2 == file { print $1 }' "$root/SHA256SUMS")
    if [[ $RUNNER_OS == macOS ]]; then hash=(shasum -a 256); else hash=(sha256sum); fi
    actual=$("${hash[@]}" < "$root/$folder.tar.gz")
    [[ -n $expected && $expected == "${actual%% *}" ]] || refuse "$folder.tar.gz does not have the checksum that release $tag lists."
    (cd "$root" && tar -xzf "$folder.tar.gz" && install -m 755 "$folder/$name" bin) || refuse "Cannot unpack $folder.tar.gz."
}

if [[ -n $INPUT_BINARY ]]; then
    # An artifact does not keep the executable bit.
    install -m 755 -- "$INPUT_BINARY" "$root/bin/$name"
elif ! take_release; then
    echo "No release has a binary of this commit for this runner, so cargo builds one."
    # From the action's folder, so that the caller's Rust toolchain file does not apply.
    cd "$GITHUB_ACTION_PATH"
    cargo install --locked --force --path harness --root "$root" --target-dir "$root/target"
fi
echo "$root/bin" >> "$GITHUB_PATH"
