#!/bin/sh
# Installs the pinned ONNX Runtime library as FOLDER/libonnxruntime.so, with its licence texts.
# It comes out of Microsoft's wheel, checked by hash. Needs pip (Debian: python3-pip).
set -eu

# onnxruntime_go in go.mod needs this runtime's C API: change both together.
version=1.31.1

fail() {
	echo "$0: $1" >&2
	exit 2
}

[ $# -eq 1 ] || fail "usage: $0 FOLDER"
folder=$1
machine=$(uname -m)
case "$(uname -s) $machine" in
"Linux x86_64") sha256=5752bd508126ae7c49894d3b9d2e83f0c3d487319246d04c444b393308d7ad7f ;;
"Linux aarch64") sha256=da05378364c44d4407e463982d2bf8d5e4cfea873283757e48beeb41df97b7f3 ;;
*) fail "no pinned library for $(uname -s) on $machine" ;;
esac
python3 -m pip --version >/dev/null 2>&1 || fail "pip is missing: apt-get install python3-pip"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
echo "onnxruntime==$version --hash=sha256:$sha256" >"$scratch/pin.txt"
# The Python version only selects the wheel. The library in it does not use Python.
python3 -m pip download --quiet --no-deps --require-hashes --only-binary :all: \
	--python-version 3.11 --platform "manylinux_2_28_$machine" \
	--requirement "$scratch/pin.txt" --dest "$scratch"
python3 -m zipfile --extract "$scratch"/*.whl "$scratch"

mkdir -p "$folder"
cat "$scratch/onnxruntime/LICENSE" "$scratch/onnxruntime/ThirdPartyNotices.txt" >"$folder/libonnxruntime.LICENSE"
# Renamed into place, so that a running sensor keeps its copy and make never sees half a file.
install -m 644 "$scratch/onnxruntime/capi/libonnxruntime.so.$version" "$folder/libonnxruntime.so.partial"
mv "$folder/libonnxruntime.so.partial" "$folder/libonnxruntime.so"
