#!/bin/bash
# Records the captures in this folder between real clients and servers, in a network namespace of their own.
# Each moves one file, the numbers from 1 to 500 after "MZ".
# Run as root on Debian, with: curl nghttp2-client nghttp2-proxy nghttp2-server nginx
# python3-websockets tcpdump tinyproxy-bin wget zstd.
set -euo pipefail
if [ "${1:-}" != sealed ]; then
	# The processes end with their namespace.
	exec env -i PATH=/usr/sbin:/usr/bin unshare --net --pid --mount --mount-proc --fork "$0" sealed
fi
out=$(cd "$(dirname "$0")" && pwd)
mount -t tmpfs none /mnt
mount -t tmpfs none /var/log
cd /mnt
mkdir served /var/log/nginx
# Small segments make the file take several.
ip link set lo up mtu 1280
# Resolvers offer IPv4 only to a host that has an address beside 127.0.0.1.
ip address add 192.0.2.1/32 dev lo

{ printf MZ && seq 1 500; } >served/tool.exe
echo '<p>Tools</p>' >served/index.html
zstd -q served/tool.exe -o served/packed
cat >nginx.conf <<'CONF'
daemon off; pid /mnt/nginx.pid; events {}
http {
  root /mnt/served; access_log off;
  server {
    listen 127.0.0.1:80; listen 127.0.0.1:81 http2;
    location /packed { add_header Content-Encoding zstd; }
    location /slow/ { alias /mnt/served/; limit_rate_after 1200; limit_rate 1; }
    location /upload { return 204; }
  }
}
CONF
printf 'Port 8888\nListen 127.0.0.1\nLogLevel Critical\n' >tinyproxy.conf
cat >talk.py <<'PY'
import asyncio, sys, websockets

async def serve(connection):
    await connection.recv()
    content = open("served/tool.exe", "rb").read()
    await connection.send([content[:700], content[700:]])

async def main():
    async with websockets.serve(serve, "127.0.0.1", 8765):
        async with websockets.connect("ws://127.0.0.1:8765/socket", compression=sys.argv[1] or None) as connection:
            await connection.send("the tool, please")
            await connection.recv()

asyncio.run(main())
PY
nginx -c /mnt/nginx.conf &
tinyproxy -d -c tinyproxy.conf &
nghttpd --no-tls -a 127.0.0.1 -d served -b 32 -p /index.html=/tool.exe 82 &
nghttpx --conf /dev/null -L ERROR -f '127.0.0.1,83;no-tls' -b 127.0.0.1,80 &
for port in 80 8888 82 83; do
	until ss -Hltn "sport = $port" | grep -q .; do sleep 0.1; done
done

# record NAME PORT COMMAND...
record() {
	: >tcpdump.log
	tcpdump -i lo -Z root --immediate-mode -U -w "$out/$1.pcap" tcp port "$2" 2>tcpdump.log &
	local recorder=$!
	until grep -q listening tcpdump.log; do sleep 0.1; done
	"${@:3}" >/dev/null
	sleep 0.5
	kill -INT $recorder
	wait $recorder
}
site=http://127.0.0.1
ranges() { for range in "$@"; do curl -sS -r "$range" $site/tool.exe; done; }
resume() {
	timeout 2 wget -q $site/slow/tool.exe || true
	wget -qc $site/slow/tool.exe
	cmp tool.exe served/tool.exe
}
# No current download tool sends a request before it has the last response.
pipeline() {
	exec 3<>/dev/tcp/127.0.0.1/80
	env printf 'GET /index.html HTTP/1.1\r\nHost: a\r\n\r\nHEAD /tool.exe HTTP/1.1\r\nHost: a\r\n\r\nGET /tool.exe HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n' >&3
	cat <&3
	exec 3<&-
}

record h2-prior-knowledge 81 curl -sS --http2-prior-knowledge $site:81/tool.exe
record h2-upgrade 83 curl -sS --http2 $site:83/tool.exe
record h2-push 82 nghttp $site:82/index.html
record h2-upload 82 curl -sS --http2-prior-knowledge -F file=@served/tool.exe $site:82/upload
record h2-attack 81 nghttp "$site:81/index.html?id=1%27%20UNION%20SELECT%20name,password%20FROM%20users--%20" "$site:81/index.html?id=2"
record connect 8888 curl -sS --proxytunnel -x $site:8888 $site/tool.exe
record connect-h2 8888 curl -sS --proxytunnel -x $site:8888 --http2-prior-knowledge $site:81/tool.exe
record websocket 8765 python3 talk.py ''
record websocket-deflate 8765 python3 talk.py deflate
record ranges 80 ranges 1200- 0-499 400-1299
record ranges-multipart 80 ranges 0-299,900- 300-899
record resumed 80 resume
record zstd 80 curl -sS --compressed $site/packed
record pipelining 80 pipeline
