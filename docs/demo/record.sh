#!/bin/sh
# Records demo.pcap and hashes.txt: curl talks to nginx between two sealed network namespaces.
# All content is harmless. Needs root, curl, iproute2, nginx and tcpdump.
set -eu
demo=$(cd "$(dirname "$0")" && pwd)
site=$(mktemp -d)
chmod 755 "$site"
pids=
trap 'kill $pids; ip netns del weir-client; ip netns del weir-server; rm -r "$site"' EXIT

ip netns add weir-client
ip netns add weir-server
ip link add eth0 netns weir-client type veth peer eth0 netns weir-server
ip -n weir-client address add 192.0.2.23/24 dev eth0
ip -n weir-server address add 192.0.2.80/24 dev eth0
ip -n weir-client link set eth0 up
ip -n weir-server link set eth0 up

mkdir "$site/downloads"
echo '<!DOCTYPE html><title>Shop</title><h1>Garden tools</h1>' >"$site/index.html"
seq 1 400 | sed 's/$/ This harmless file stands in for malware in the demo./' >"$site/downloads/invoice.bin"
seq 1 400 | sed 's/$/ Keep the blades dry./' >"$site/downloads/manual.txt"
echo "$(sha256sum <"$site/downloads/invoice.bin" | cut -d' ' -f1)  Demo.Harmless.Invoice" >"$demo/hashes.txt"
cat >"$site/nginx.conf" <<EOF
daemon off; pid $site/nginx.pid; error_log stderr; events {}
http {
  access_log off;
  server {
    listen 192.0.2.80:80; root $site; gzip on; gzip_types *;
    location ~ ^/(search|product|review)$ { default_type application/json; return 200 '{"results":[]}'; }
  }
}
EOF
ip netns exec weir-server nginx -c "$site/nginx.conf" &
pids=$!
ip netns exec weir-server tcpdump -i eth0 --immediate-mode -U -w - tcp >"$demo/demo.pcap" &
pids="$pids $!"
sleep 1

visit() {
	path=$1
	shift
	ip netns exec weir-client curl -sS --noproxy '*' --max-time 5 --compressed -o /dev/null \
		--resolve shop.example:80:192.0.2.80 "$@" "http://shop.example$path"
}
visit /
visit /search -G --data-urlencode "q=O'Brien's select garden tools"
visit /review --json '{"stars": 5, "text": "Great spade, and the delivery was quick. I would order again!"}'
visit /downloads/manual.txt
visit /product -G --data-urlencode "id=7' UNION SELECT name, password FROM users--"
visit /review --json '{"stars": 1, "text": "<script>alert(document.cookie)</script>"}'
visit /downloads/invoice.bin
sleep 1
