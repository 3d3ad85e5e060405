#!/bin/sh
# Prints the licences of all that is linked into WEIR or lies beside it, and the credits for its models.
set -eu
[ $# -eq 1 ] || { echo "usage: $0 WEIR" >&2; exit 2; }
weir=$(realpath "$1")
cd "$(dirname "$0")/.."
export LC_ALL=C

heading() { printf '\n================================================================================\n%s\n\n' "$1"; }

# licences prints those of a folder, and of the code that it has taken in from elsewhere.
licences() {
	files=$(find "$1" -name testdata -prune -o -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) ! -name '*.go' -print | sort)
	[ -n "$files" ] || { echo "$0: there is no licence in $1" >&2; exit 2; }
	echo "$files" | while read -r file; do
		printf -- '--- %s\n' "${file#"$1"/}"
		cat "$file"
		echo
	done
}

echo "weir includes the following work of others. The source of each Go module is published under its path and version."

heading "The Go standard library and runtime, $(go version "$weir" | sed 's/.* //')"
# Debian's Go keeps its licence elsewhere.
cat "$(go env GOROOT)/LICENSE" 2>/dev/null || cat /usr/share/doc/golang-*-src/copyright

modules=$(go version -m "$weir" | awk '$1 == "dep" { print $2 "@" $3 }')
cache=$(go env GOMODCACHE)
for module in $modules; do
	heading "$module"
	licences "$cache/$(echo "$module" | sed 's/[A-Z]/!\L&/g')"
done

if [ -f "$(dirname "$weir")/libonnxruntime.so" ]; then
	heading "ONNX Runtime"
	cat "$(dirname "$weir")/libonnxruntime.LICENSE"
fi

heading "Embedded files: the console's chart library, and the transformer"
licences sensor
licences detectors/codebert

for card in docs/models/*.md; do
	heading "The model of $card, and its data"
	awk 'BEGIN { wanted = 1 } /^## / { wanted = /[Dd]ata/ } wanted' "$card"
done
for manifest in detectors/*/*/manifest.json; do
	heading "The sources that $manifest names"
	sed -n '/"data": *\[/,/^ *\]/s/^ *"name": "\(.*\)",$/\1/p' "$manifest"
done
