#!/bin/bash
# Takes a package through its life in a new, minimal Debian root. Needs root, mmdebstrap, strace and ip.
# No systemd runs there: each sensor is started as its unit says, on a sealed network.
set -euo pipefail
export LC_ALL=C

if [ $# -eq 1 ]; then
	scratch=$(mktemp -d)
	trap 'rm -rf --one-file-system "$scratch"' EXIT
	# The tools are installed only after the package has shown that it needs none of them.
	# shellcheck disable=SC2016 # for mmdebstrap's shell
	mmdebstrap --quiet --variant=minbase --skip=cleanup/apt --aptopt='APT::Install-Recommends false' \
		--customize-hook='chroot "$1" apt-get install -qq --download-only systemd logrotate' bookworm "$scratch/root"
	cp "$1" "$scratch/root/root/weir.deb"
	unshare --mount --net --pid --fork --kill-child --mount-proc "$0" --sealed "$scratch"
	exit
fi
[ "${1:-}" = --sealed ] || { echo "usage: $0 PACKAGE" >&2; exit 2; }
scratch=$2
root=$scratch/root
log=$scratch/sensor.log

fail() { echo "FAILED: $1" >&2; [ ! -f "$log" ] || cat "$log" >&2; exit 1; }
inside() { chroot "$root" env -i HOME=/root PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive "$@"; }
# says TEXT COMMAND... fails unless the command prints the text.
says() {
	local out
	out=$(inside "${@:2}" 2>&1) || true
	grep -qF -- "$1" <<<"$out" || fail "${*:2} did not print '$1', but: $out"
}
soon() {
	for _ in $(seq 600); do
		! grep -qsF -- "$1" "$2" || return 0
		sleep 0.1
	done
	fail "'$1' never came in $2"
}
setting() { sed -n "s/^$2=//p" "$root/usr/lib/systemd/system/$1" | xargs; }

mount --bind "$root" "$root"
mount -t proc proc "$root/proc"
mount -t sysfs -o ro sysfs "$root/sys"
ip link set lo up

echo "Installing, and replaying the demo"
inside dpkg -i /root/weir.deb >/dev/null
! inside sh -c 'command -v go || command -v python3' || fail "the root is not clean"
[ -z "$(find "$root/etc/systemd" -name 'weir*')" ] || fail "a unit was enabled"
replay=(weir replay /usr/share/weir/demo/demo.pcap --hashes /usr/share/weir/demo/hashes.txt -l /root/demo)
inside "${replay[@]}" >"$scratch/summary" 2>"$log"
[ ! -s "$log" ] || fail "the replay warned"
for wanted in payload codebert header opcode family pdf behaviour; do
	grep -q "^Detectors:.* ${wanted}[,.]" "$scratch/summary" || fail "$wanted did not run: $(cat "$scratch/summary")"
done
for wanted in 'SID 1990001' 'SID 1990002' 'SID 1990900' 'codebert scored'; do soon "$wanted" "$scratch/summary"; done
grep '^Detectors:' "$scratch/summary"
[ -z "$(ls -A "$root/var/log/weir")" ] || fail "a replay wrote to the service's logs"

echo "Verifying the units"
inside apt-get install -qq --no-download systemd logrotate >"$log" 2>&1 || fail "installing the tools"
mapfile -t units < <(cd "$root/usr/lib/systemd/system" && ls weir*)
inside systemd-analyze verify --man=no "${units[@]}" >"$log" 2>&1 || fail "systemd-analyze verify"
[ ! -s "$log" ] || fail "systemd-analyze verify warned"
for unit in "${units[@]}"; do
	page=$(setting "$unit" Documentation | sed 's/man:\(.*\)(1)/\1.1.gz/')
	[ -f "$root/usr/share/man/man1/$page" ] || fail "$unit names the manual page $page"
	[[ $unit == *.timer ]] || inside systemd-analyze security --offline=yes --threshold=25 "$unit" | tail -n 1
done

# start UNIT runs its command as its user, with its capabilities, and with only its folders writable.
start() {
	local capabilities
	capabilities=-all$(setting "$1" AmbientCapabilities | sed 's/ *CAP_\([A-Z_]*\)/,+\L\1/g')
	inside install -d -o weir -g weir /run/weir
	# shellcheck disable=SC2016,SC2046 # for the inner shell; a list of words
	unshare --mount sh -ec '
		for folder in var/lib/weir var/log/weir run/weir tmp; do mount --bind "$0/$folder" "$0/$folder"; done
		mount -o remount,bind,ro "$0"
		exec "$@"' "$root" \
		strace -f -qq -e signal=none -s 64 -o "$scratch/trace" chroot "$root" \
		setpriv --reuid weir --regid weir --clear-groups --no-new-privs --reset-env \
		--bounding-set "$capabilities" --inh-caps "$capabilities" --ambient-caps "$capabilities" \
		$(setting "$1" ExecStart) >"$log" 2>&1 &
	sensor=$!
}

system_calls() {
	for name in "$@"; do
		# shellcheck disable=SC2046 # a list of words
		if [[ $name == @* ]]; then system_calls $(inside systemd-analyze syscall-filter "$name" | sed -n '2,$s/^ *\([^# ]*\)$/\1/p'); else echo "$name"; fi
	done
}

# stop UNIT also compares what the processes did with what systemd would have let them do.
stop() {
	kill "$(cat "$root/run/weir/weir.pid")"
	wait "$sensor" || fail "$1 did not end well"
	! grep -E 'sandboxed|runs alone|cannot|not permitted' "$log" || fail "$1 warned"
	sed -i '1,/execve("\/usr\/bin\/weir"/d' "$scratch/trace"
	for call in ' seccomp(' ' bpf(BPF_PROG_LOAD'; do soon "$call" "$scratch/trace"; done
	local refused
	refused=$(
		# shellcheck disable=SC2046 # a list of words
		sed -n 's/^[0-9]* *\([a-z0-9_]*\)(.*/\1/p' "$scratch/trace" | sort -u | grep -vxFf <(system_calls $(setting "$1" SystemCallFilter))
		sed -n 's/.* socket(\(AF_[A-Z0-9]*\).*/\1/p' "$scratch/trace" | sort -u | grep -vxFf <(setting "$1" RestrictAddressFamilies | tr ' ' '\n')
		grep -E ' mmap\(.*PROT_WRITE\|PROT_EXEC| mprotect\(.*PROT_EXEC' "$scratch/trace"
	) || true
	[ -z "$refused" ] || fail "$1 would refuse: $refused"
}

# The sensor's own metrics port serves as a web site.
attack() {
	printf 'GET /%s?id=7%%27+UNION+SELECT+name%%2c+password+FROM+users-- HTTP/1.0\r\nHost: shop\r\n\r\n' "$1" |
		bash -c 'exec 3<>/dev/tcp/127.0.0.1/9347 && cat >&3 && cat <&3' >/dev/null
	soon "\"url\":\"/$1" "$root/var/log/weir/eve.json"
}

echo "Running the sensor, and changing its lists as root"
start weir.service
! wait "$sensor" || fail "it started without an interface"
soon live.interfaces "$log"
sed -i 's/interfaces: \[\]/interfaces: [lo]/' "$root/etc/weir/weir.yaml"
start weir.service
soon "ready: capturing on lo" "$log"
attack first
soon '"detector":"codebert"' "$root/var/log/weir/eve.json"
inside sh -c 'umask 077 && cd /root && echo harmless >sample && sha256sum sample >list'
says "sensor is reloading" sh -c 'umask 077 && weir hashes import /root/list'
soon "hashes from your lists: 1" "$log"
says Suppressed weir suppress add --sid 2013028 --source 10.0.0.5 --destination 10.0.0.9
says "is listed as" weir scan /root/sample
says "need sudo" setpriv --reuid nobody --reset-env weir hashes list
[ -z "$(inside find /var/lib/weir ! -user weir -o ! -perm -g+r -o -perm /o+rwx)" ] || fail "root left a file that is not the service's"
[ ! -e "$root/root/.local" ] || fail "root made a private copy"
inside weir hashes import /root/list --database /root/own.db >/dev/null
inside logrotate --force /etc/logrotate.d/weir
soon "" "$root/var/log/weir/eve.json"
attack second
stop weir.service

echo "Running inline"
ip link add name a up type veth peer name a-peer
ip link add name b up type veth peer name b-peer
sed -i 's/interfaces: \[lo\]/interfaces: [a, b]/' "$root/etc/weir/weir.yaml"
start weir-inline.service
soon "ready: forwarding between a and b" "$log"
stop weir-inline.service

echo "Upgrading, removing and purging"
inside sh -ec 'cd /root && dpkg-deb -R weir.deb next && sed -i "/^Version:/s/$/.1/" next/DEBIAN/control && dpkg-deb -Znone -b next' >/dev/null
inside dpkg -i /root/next.deb >/dev/null
says "interfaces: [a, b]" weir config
says blocked weir hashes lookup /root/sample
says 2013028 weir suppress list
inside dpkg -r weir >/dev/null
inside ls /etc/weir/weir.yaml /var/lib/weir/hashes.db /var/log/weir/eve.json >/dev/null
inside dpkg -P weir >/dev/null
left=$(inside find /etc /usr /var/lib /var/log -name '*weir*')
[ -z "$left" ] || fail "the purge left $left"
echo "The package passed."
