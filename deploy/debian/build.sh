#!/bin/sh
# Packs a built weir, and the libonnxruntime.so beside it, as FOLDER/weir_VERSION_ARCH.deb.
# VERSION and MAINTAINER in the environment override what git says. Prints the package's path.
set -eu
[ $# -eq 2 ] || { echo "usage: $0 WEIR FOLDER" >&2; exit 2; }
here=$(cd "$(dirname "$0")" && pwd)
umask 022
export LC_ALL=C TZ=UTC

git() { command git -C "$here" "$@" 2>/dev/null; }
export SOURCE_DATE_EPOCH="${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct || date +%s)}"
if [ -z "${VERSION:-}" ]; then
	tag=$(git describe --tags --match 'v[0-9]*' --abbrev=0 || echo v0.0.0)
	VERSION=$(echo "${tag#v}" | tr - '~')
	git describe --tags --match "$tag" --exact-match >/dev/null || VERSION=$VERSION+$(date -d "@$SOURCE_DATE_EPOCH" +%Y%m%d.%H%M%S)
fi
: "${MAINTAINER:=$(git log -1 --format='%cn <%ce>' || echo 'The weir authors <weir@example.invalid>')}"
architecture=$(dpkg --print-architecture)

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
root=$scratch/debian/weir
export PREFIX=/usr DESTDIR="$root"
"$here/../install.sh" program "$1"
"$here/../install.sh" service
[ -f "$root/usr/lib/weir/libonnxruntime.so" ] || { echo "$0: there is no libonnxruntime.so beside $1" >&2; exit 2; }
strip --remove-section=.comment "$root/usr/bin/weir"
mv "$root/usr/share/zsh/site-functions" "$root/usr/share/zsh/vendor-completions"
mv "$root/usr/share/doc/weir/LICENSE" "$scratch"
cp "$here/copyright" "$root/usr/share/doc/weir"
printf 'weir (%s) unstable; urgency=medium\n\n  * See CHANGELOG.md.\n\n -- %s  %s\n' \
	"$VERSION" "$MAINTAINER" "$(date -R -d "@$SOURCE_DATE_EPOCH")" | gzip -9n >"$root/usr/share/doc/weir/changelog.gz"

mkdir "$root/DEBIAN"
touch "$scratch/debian/control" # dpkg-shlibdeps wants one
libraries=$(cd "$scratch" && dpkg-shlibdeps --warnings=0 -O "$root/usr/bin/weir" "$root/usr/lib/weir/libonnxruntime.so")
sed -e "s|@VERSION@|$VERSION|; s|@ARCHITECTURE@|$architecture|; s|@MAINTAINER@|$MAINTAINER|; s|@LIBRARIES@|${libraries#*=}|" \
	-e "s|@SIZE@|$(du -sk --apparent-size "$root" | cut -f1)|" "$here/control" >"$root/DEBIAN/control"
for script in postinst prerm postrm; do
	sed -e "/^#ACCOUNT#/r $here/../account.sh" -e '/^#ACCOUNT#/d' "$here/$script" >"$root/DEBIAN/$script"
	chmod 755 "$root/DEBIAN/$script"
done
(cd "$root" && find etc -type f -printf '/%p\n' | sort >DEBIAN/conffiles && find usr -type f | sort | xargs md5sum >DEBIAN/md5sums)

mkdir -p "$2"
package=$2/weir_${VERSION}_$architecture.deb
dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$package" >/dev/null
echo "$package"
