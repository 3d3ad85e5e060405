#!/bin/sh
# Records connections.pcap with its secrets.log, and embedded.pcapng: OpenSSL's client and curl
# fetch one file from nginx and OpenSSL's server, in a sealed network namespace. The path names
# the case. The keys are made for the run. Needs root, curl, editcap, nginx, openssl and tcpdump.
set -eu
[ -n "${SEALED:-}" ] || exec env SEALED=1 unshare --net "$0"
here=$(cd "$(dirname "$0")" && pwd)
site=$(mktemp -d)
chmod 755 "$site"
cd "$site"
pids=
trap 'kill $pids; rm -r "$site"' EXIT
ip link set lo up

seq 1 50 >file
cp file renegotiation
openssl req -x509 -nodes -subj '/C=NL/O=Garden, Tools/CN=shop.example' -set_serial 0x8001 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -keyout ec.pem -out ec.pem
openssl req -x509 -nodes -subj /CN=shop.example -newkey rsa:1024 -keyout rsa.pem -out rsa.pem
cat >nginx.conf <<EOF
daemon off; pid $site/nginx.pid; error_log stderr; events {}
http {
  access_log off; root $site; etag off;
  server {
    listen 127.0.0.1:443 ssl http2;
    ssl_certificate ec.pem; ssl_certificate_key ec.pem; ssl_certificate rsa.pem; ssl_certificate_key rsa.pem;
    ssl_protocols TLSv1 TLSv1.1 TLSv1.2 TLSv1.3; ssl_ciphers ALL:@SECLEVEL=0; ssl_ecdh_curve X25519:P-256;
    ssl_conf_command Ciphersuites TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256:TLS_AES_128_CCM_SHA256:TLS_AES_128_CCM_8_SHA256;
    ssl_early_data on; ssl_session_cache shared:sessions:1m;
    location / { try_files /file =404; }
  }
}
EOF
printf 'openssl_conf=a\n[a]\nssl_conf=b\n[b]\nsystem_default=c\n[c]\nCipherString=ALL:@SECLEVEL=0\n' >openssl.cnf
export OPENSSL_CONF="$site/openssl.cnf"
nginx -c "$site/nginx.conf" &
pids=$!
openssl s_server -quiet -accept 127.0.0.1:8443 -cert ec.pem -WWW -client_renegotiation -no_ticket &
pids="$pids $!"

record() {
	tcpdump -i lo --immediate-mode -U -w - tcp >"$1" &
	recorder=$!
	sleep 1
}
finish() { sleep 1 && kill $recorder && wait $recorder; }
request() { printf 'GET /%s HTTP/1.0\r\n\r\n' "$1"; }
client() { timeout 10 openssl s_client -connect 127.0.0.1:443 -servername shop.example -keylogfile secrets.log "$@" >/dev/null 2>&1 || true; }
fetch() {
	name=$1
	shift
	request "$name" | client -ign_eof "$@"
}
# typed gives the client one of its commands, and then a request.
typed() { sleep 1 && echo "$1" && sleep 1 && request "$2" && sleep 1; }

record "$here/connections.pcap"
fetch 13-aes128 -ciphersuites TLS_AES_128_GCM_SHA256 -record_padding 64
fetch 13-aes256 -sess_out first
fetch 13-chacha -ciphersuites TLS_CHACHA20_POLY1305_SHA256
fetch 13-ccm -ciphersuites TLS_AES_128_CCM_SHA256
fetch 13-ccm8 -ciphersuites TLS_AES_128_CCM_8_SHA256
fetch 13-resumed -sess_in first -sess_out second
request 13-early >early
client -ign_eof -sess_in second -sess_out third -early_data early </dev/null
printf 'POST /13-decoy HTTP/1.1\r\nContent-Length: 9999\r\n\r\n' >early
fetch 13-retry -sess_in first -early_data early -groups X448:X25519
typed K 13-update | client

fetch 12-aes128 -tls1_2 -cipher ECDHE-ECDSA-AES128-GCM-SHA256 -sess_out ticket
fetch 12-ticket -tls1_2 -sess_in ticket
fetch 12-aes256 -tls1_2 -cipher ECDHE-ECDSA-AES256-GCM-SHA384 -no_ticket -sess_out id
fetch 12-id -tls1_2 -no_ticket -sess_in id
old() {
	name=$1 version=$2 cipher=$3
	shift 3
	fetch "$name" "$version" -cipher "$cipher:@SECLEVEL=0" -no_ticket "$@"
}
old 12-chacha -tls1_2 ECDHE-ECDSA-CHACHA20-POLY1305
old 12-ccm8 -tls1_2 ECDHE-ECDSA-AES256-CCM8
old 12-cbc-etm -tls1_2 ECDHE-ECDSA-AES256-SHA384
old 12-cbc -tls1_2 ECDHE-ECDSA-AES128-SHA256 -no_etm
old 12-rsa -tls1_2 AES256-GCM-SHA384
old 11-cbc -tls1_1 ECDHE-ECDSA-AES256-SHA -no_etm
old 10-rsa-etm -tls1 AES128-SHA
typed R renegotiation | timeout 10 openssl s_client -connect 127.0.0.1:8443 -tls1_2 -keylogfile secrets.log >/dev/null 2>&1 || true
finish
cp secrets.log "$here"

record curl.pcap
SSLKEYLOGFILE=curl.log curl -sSk --noproxy '*' --max-time 5 --http2 -o /dev/null --resolve shop.example:443:127.0.0.1 https://shop.example/http2
finish
editcap --inject-secrets tls,curl.log curl.pcap "$here/embedded.pcapng"
