#!/bin/sh
# Installs under $DESTDIR$PREFIX, for `make install` and for the Debian package alike.
#   install.sh program WEIR   the program, ONNX Runtime from beside it, the manual and the demo
#   install.sh service        the units and their configuration
#   install.sh remove         both, but not the configuration, state and logs
set -eu
top=$(cd "$(dirname "$0")/.." && pwd)
: "${PREFIX:=/usr/local}" "${DESTDIR:=}"
to=$DESTDIR$PREFIX
umask 022
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

# Only the copying needs root, so Go and its caches stay the user's.
nearest=$to
until [ -e "$nearest" ]; do nearest=$(dirname "$nearest"); done
[ -w "$nearest" ] && sudo= || sudo=sudo

# install unlinks a file first, so a running sensor keeps its copy.
put() { $sudo install -D -m "$1" "$2" "$3"; }

put_stage() {
	(cd "$stage" && find . -type f) | while read -r file; do put 644 "$stage/$file" "$to/$file"; done
}

manages_systemd() { [ -z "$DESTDIR" ] && [ -d /run/systemd/system ]; }

program() {
	weir=$(realpath "$1")
	runtime=$(dirname "$weir")/libonnxruntime
	cd "$stage"
	mkdir -p lib/weir share/weir/demo share/doc/weir/docs/models share/man/man1 \
		share/bash-completion/completions share/zsh/site-functions share/fish/vendor_completions.d
	[ ! -f "$runtime.so" ] || cp "$runtime.so" lib/weir
	"$top/deploy/notices.sh" "$weir" >share/weir/NOTICES
	cp "$top"/docs/demo/*.pcap "$top"/docs/demo/*.txt share/weir/demo
	cp "$top/deploy/monitoring/alerts.yaml" "$top/deploy/monitoring/dashboard.json" share/weir
	cp "$top/README.md" "$top/CHANGELOG.md" "$top/LICENSE" share/doc/weir
	cp "$top"/docs/*.md "$top"/docs/*.png share/doc/weir/docs
	cp "$top"/docs/models/*.md share/doc/weir/docs/models
	go -C "$top" run ./deploy/manual "$weir" "$stage/share/man/man1"
	gzip -9n share/man/man1/*
	"$weir" completion bash >share/bash-completion/completions/weir
	"$weir" completion zsh >share/zsh/site-functions/_weir
	"$weir" completion fish >share/fish/vendor_completions.d/weir.fish
	cd - >/dev/null
	put_stage
	put 755 "$weir" "$to/bin/weir"
}

# unit joins a unit's own file and the parts that it shares with others.
unit() {
	(cd "$top/deploy/systemd" && awk 'FNR == 1 && NR > 1 { print "" } 1' "$@") |
		sed "s|@PREFIX@|$PREFIX|g" >"$stage/lib/systemd/system/$1"
}

service() {
	case $PREFIX in
	/usr | /usr/local) ;;
	*) echo "$0: systemd looks for units only under /usr and /usr/local, not $PREFIX" >&2 && exit 2 ;;
	esac
	mkdir -p "$stage/lib/systemd/system"
	unit weir.service capture.conf daemon.conf hardening.conf
	unit weir-inline.service capture.conf daemon.conf hardening.conf
	unit weir-worker.service daemon.conf hardening.conf
	unit weir-feeds.service hardening.conf
	unit weir-feeds.timer
	put_stage
	[ -n "$DESTDIR" ] || [ "$(id -u)" = 0 ] || sudo=sudo
	while read -r mode source target; do
		$sudo test -e "$DESTDIR$target" || put "$mode" "$top/deploy/$source" "$DESTDIR$target"
	done <<-END
		644 weir.yaml /etc/weir/weir.yaml
		600 environment /etc/weir/environment
		644 logrotate /etc/logrotate.d/weir
	END
	[ -n "$DESTDIR" ] || $sudo sh -eu "$top/deploy/account.sh"
	! manages_systemd || $sudo systemctl daemon-reload
}

remove() {
	units="weir-feeds.timer weir-feeds.service weir.service weir-inline.service weir-worker.service"
	if manages_systemd && [ -f "$to/lib/systemd/system/weir.service" ]; then
		# shellcheck disable=SC2086 # a list of words
		$sudo systemctl disable --now $units
	fi
	for name in $units; do $sudo rm -f "$to/lib/systemd/system/$name"; done
	$sudo rm -rf "$to/bin/weir" "$to/lib/weir" "$to/share/weir" "$to/share/doc/weir" \
		"$to/share/man/man1/weir.1.gz" "$to"/share/man/man1/weir-*.1.gz "$to/share/bash-completion/completions/weir" \
		"$to/share/zsh/site-functions/_weir" "$to/share/fish/vendor_completions.d/weir.fish"
}

case ${1:-}/$# in
program/2 | service/1 | remove/1) "$@" ;;
*) echo "usage: $0 program WEIR | service | remove" >&2 && exit 2 ;;
esac
