#!/bin/sh
# Records tunnels.pcap: curl fetches one file from nginx through the tunnels of Linux, Osmocom, socat
# and Open vSwitch, between two sealed network namespaces. The path names the tunnel.
# Needs root, curl, ethtool, iproute2, nginx, openvswitch-switch, osmo-ggsn, socat and tcpdump.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
site=$(mktemp -d)
chmod 755 "$site"
pids=
trap 'kill $pids; sleep 1; kill -KILL $pids 2>/dev/null || true; ip netns del weir-tunnel1; ip netns del weir-tunnel2; rm -r "$site"' EXIT

# on runs a command on host 1, the client, or 2, the server.
on() {
	host=$1
	shift
	ip netns exec "weir-tunnel$host" env OVS_RUNDIR="$site/$host" "$@"
}
start() {
	host=$1
	shift
	ip netns exec "weir-tunnel$host" env OVS_RUNDIR="$site/$host" "$@" &
	pids="$pids $!"
	sleep 1
}
fetch() { on 1 curl -sS --noproxy '*' --max-time 10 -o /dev/null "http://$2/$1"; }

for n in 1 2; do
	ip netns add weir-tunnel$n
	on $n sysctl -qw net.ipv6.conf.default.disable_ipv6=1
done
ip link add eth0 netns weir-tunnel1 type veth peer eth0 netns weir-tunnel2
for n in 1 2; do
	on $n ethtool -K eth0 tx off >/dev/null
	on $n ip link set eth0 up
done
seq 1 250 >"$site/file"
cat >"$site/nginx.conf" <<EOF
daemon off; pid $site/nginx.pid; error_log stderr; events {}
http { access_log off; server { listen 80; root $site; location / { try_files /file =404; } } }
EOF
start 2 nginx -c "$site/nginx.conf"
start 2 tcpdump -i eth0 --immediate-mode -U -w - ip >"$here/tunnels.pcap"

# The kernel's VXLAN, over a link so narrow that the outer packets are fragmented.
for n in 1 2; do
	on $n ip address add 192.0.2.$n/24 dev eth0
	on $n ip link add vxlan type vxlan id 7 dstport 4789 remote 192.0.2.$((3 - n)) df unset
	on $n ip address add 10.0.0.$n/24 dev vxlan
	on $n ip link set vxlan up
	on $n ip link set eth0 mtu 600
done
fetch vxlan 10.0.0.2
sleep 1
for n in 1 2; do
	on $n ip link del vxlan
	on $n ip link set eth0 mtu 1500
done

# GTP, between Osmocom's gateway and its emulator of a mobile network.
cat >"$site/ggsn.cfg" <<EOF
ggsn gateway
 gtp state-dir $site
 gtp bind-ip 192.0.2.2
 apn internet
  gtpu-mode tun
  tun-device mobile
  type-support v4
  ip prefix dynamic 10.1.0.0/24
  ip ifconfig 10.1.0.0/24
  no shutdown
 default-apn internet
 no shutdown ggsn
EOF
on 2 ip link set lo up
on 2 ip address add 10.2.0.1/32 dev lo
start 2 osmo-ggsn -c "$site/ggsn.cfg"
start 1 sgsnemu --listen 192.0.2.1 --remote 192.0.2.2 --createif --statedir "$site" --pidfile "$site/sgsn.pid" >/dev/null
on 1 ip route add 10.2.0.1 dev tun0
fetch gtp 10.2.0.1
sleep 1

# IP in IP, from a TUN device to a raw socket.
for n in 1 2; do
	start $n socat "TUN:10.3.0.$n/24,tun-name=wrapped,up,iff-no-pi" "IP4-DATAGRAM:192.0.2.$((3 - n)):4"
done
fetch ip-in-ip 10.3.0.2
sleep 1

for n in 1 2; do
	on $n ip address flush eth0
	mkdir "$site/$n"
	ovsdb-tool create "$site/$n/db"
	start $n ovsdb-server -vconsole:off --remote="punix:$site/$n/db.sock" "$site/$n/db"
	start $n ovs-vswitchd -vconsole:off --pidfile
	on $n ovs-vsctl set Open_vSwitch . other_config:vlan-limit=2
	on $n ovs-vsctl add-br outside -- set bridge outside datapath_type=netdev other-config:hwaddr=02:00:00:00:01:0$n -- add-port outside eth0 \
		-- add-br inside -- set bridge inside datapath_type=netdev other-config:hwaddr=02:00:00:00:00:0$n
	on $n ip address add 192.0.2.$n/24 dev outside
	on $n ip address add 10.0.0.$n/24 dev inside
	on $n ip link set outside up
	on $n ip link set inside up
	on $n ip neighbour add 10.0.0.$((3 - n)) lladdr 02:00:00:00:00:0$((3 - n)) dev inside
done

# through fetches the file through a tunnel with the given settings, after applying some actions.
through() {
	name=$1 wrap=$2 unwrap=$3
	shift 3
	for n in 1 2; do
		on $n ovs-vsctl --if-exists del-port tunnel
		on $n ovs-vsctl add-port inside tunnel -- set interface tunnel options:remote_ip=192.0.2.$((3 - n)) options:key=7 "$@"
		on $n ovs-appctl tnl/neigh/set outside 192.0.2.$((3 - n)) 02:00:00:00:01:0$((3 - n)) >/dev/null
		on $n ovs-ofctl del-flows inside
		on $n ovs-ofctl -O OpenFlow13 add-flow inside "in_port=LOCAL,actions=${wrap}output:tunnel"
		on $n ovs-ofctl add-flow inside "in_port=tunnel,${unwrap}mod_dl_dst:02:00:00:00:00:0$n,LOCAL"
	done
	fetch "$name" 10.0.0.2
	sleep 1
}
through gre '' actions= type=gre options:csum=true
through gre-mpls push_mpls:0x8847, mpls,actions=pop_mpls:0x0800, type=gre
through erspan2 '' actions= type=erspan options:erspan_ver=1 options:erspan_idx=1
through erspan3 '' actions= type=erspan options:erspan_ver=2 options:erspan_dir=0 options:erspan_hwid=4
through geneve-vlan push_vlan:0x8100,mod_vlan_vid:5, actions=strip_vlan, type=geneve
through geneve-qinq push_vlan:0x8100,mod_vlan_vid:5,push_vlan:0x88a8,mod_vlan_vid:9, actions=strip_vlan,strip_vlan, type=geneve
