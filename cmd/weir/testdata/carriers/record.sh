#!/bin/bash
# Records the captures in this folder between real clients and servers, in a network namespace of their own.
# Run as root on Debian, with: curl vsftpd tftpd-hpa tftp-hpa exim4-daemon-light dovecot-imapd
# dovecot-pop3d samba smbclient sharutils tcpdump openssl python3.
set -euo pipefail
if [ "${1:-}" != sealed ]; then
	# The processes end with their namespace, and the mounts keep the servers' state out of this machine.
	exec unshare --net --pid --mount --mount-proc --fork "$0" sealed
fi
out=$(cd "$(dirname "$0")" && pwd)
mount -t tmpfs none /run
mount -t tmpfs none /mnt
mount -t tmpfs none /var/log
ip link set lo up
# Resolvers offer IPv4 only to a host that has an address beside 127.0.0.1.
ip address add 192.0.2.1/32 dev lo
cd /mnt
mkdir -m 777 served mail spool
password=s3cret-Pa55

python3 - <<'PY'
import hashlib
from email.message import EmailMessage
from email.policy import SMTP

program = b"MZ" + hashlib.shake_128(b"weir").digest(2046)
open("served/tool.exe", "wb").write(program)
open("served/notes.txt", "w").write("#!/bin/sh\n.profile\necho done\n")

def letter(subject):
    m = EmailMessage(SMTP)
    m["From"], m["To"], m["Subject"] = "ann@example.org", "bob@example.org", subject
    m.set_content("See the attachment.\n.A line that begins with a dot.\n")
    return m

inner, outer = letter("inner"), letter("outer")
inner.add_attachment(program, "application", "octet-stream", filename="prüfung.exe")
outer.add_attachment(inner)
open("nested.eml", "wb").write(outer.as_bytes())
open("flat.eml", "wb").write(inner.as_bytes())
PY
cp served/tool.exe served/notes.txt .
cp tool.exe notes.txt "$out"
{ printf 'Subject: old\n\n'; uuencode tool.exe tool.exe; } >uu.eml
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout key.pem -out cert.pem 2>/dev/null
chmod a+r ./*.pem
rm -f "$out/keys.log"
export SSLKEYLOGFILE=$out/keys.log

# record NAME COMMAND...
record() {
	: >tcpdump.log
	tcpdump -i lo -Z root --immediate-mode -U -w "$out/$1.pcap" 2>tcpdump.log &
	local recorder=$!
	until grep -q listening tcpdump.log; do sleep 0.1; done
	"${@:2}" >/dev/null
	sleep 0.5
	kill -INT $recorder
	wait $recorder
}
fetch() { curl --silent --show-error --insecure --noproxy '*' "$@"; }

mkdir -p /run/vsftpd/empty
cat >vsftpd.conf <<CONF
listen_ipv6=YES
listen_port=2121
anon_root=/mnt
no_anon_password=NO
write_enable=YES
anon_upload_enable=YES
anon_other_write_enable=YES
ascii_download_enable=YES
seccomp_sandbox=NO
isolate=NO
isolate_network=NO
ssl_enable=YES
allow_anon_ssl=YES
require_ssl_reuse=NO
rsa_cert_file=/mnt/cert.pem
rsa_private_key_file=/mnt/key.pem
CONF
chmod 755 /mnt
vsftpd vsftpd.conf &

in.tftpd --foreground --create --secure --permissive --user root --address 127.0.0.1:6969 /mnt/served &

cat >exim.conf <<CONF
primary_hostname = mail.example.org
spool_directory = /mnt/spool
log_file_path = /mnt/spool/%slog
keep_environment =
daemon_smtp_ports = 2525
local_interfaces = 127.0.0.1
tls_certificate = /mnt/cert.pem
tls_privatekey = /mnt/key.pem
tls_advertise_hosts = 127.0.0.1
chunking_advertise_hosts = *
acl_smtp_rcpt = discard
acl_smtp_data = accept
begin routers
out:
  driver = manualroute
  route_list = * 127.0.0.1
  self = send
  transport = plain
begin transports
plain:
  driver = smtp
  port = 2525
  allow_localhost
  hosts_avoid_tls = *
begin authenticators
plain:
  driver = plaintext
  public_name = PLAIN
  server_prompts = :
  server_condition = yes
CONF
exim4 -C /mnt/exim.conf -bdf &

cat >dovecot.conf <<CONF
base_dir = /run/dovecot
state_dir = /run/dovecot-state
log_path = /mnt/dovecot.log
protocols = imap pop3
listen = 127.0.0.1
ssl_cert = </mnt/cert.pem
ssl_key = </mnt/key.pem
mail_location = maildir:/mnt/mail
passdb {
  driver = static
  args = password=$password
}
userdb {
  driver = static
  args = uid=nobody gid=nogroup home=/mnt/mail
}
CONF
dovecot -F -c /mnt/dovecot.conf &

mkdir /run/samba /var/log/samba samba
cat >smb.conf <<CONF
[global]
netbios name = FILES
server min protocol = NT1
client min protocol = NT1
load printers = no
private dir = /mnt/samba
state directory = /mnt/samba
cache directory = /mnt/samba
[share]
path = /mnt/served
read only = no
CONF
printf '%s\n' $password $password | smbpasswd -c smb.conf -s -a nobody >/dev/null
smbd --foreground --configfile smb.conf </dev/null &
sleep 8

ftp=ftp://anonymous:$password@127.0.0.1:2121/served
record ftp-pasv fetch --disable-epsv $ftp/ $ftp/tool.exe
record ftp-port-stor fetch --disable-eprt --ftp-port 127.0.0.1 -T tool.exe $ftp/up.exe
record ftp-eprt-ipv6 fetch --ftp-port ::1 "${ftp/127.0.0.1/[::1]}/tool.exe"
record ftp-epsv-resume fetch --continue-at 1000 $ftp/tool.exe
record ftp-ascii fetch --use-ascii $ftp/notes.txt
record ftp-tls fetch --ssl-reqd $ftp/tool.exe

record tftp-read tftp -m binary 127.0.0.1 6969 -c get tool.exe got
record tftp-write fetch --tftp-blksize 1400 -T tool.exe tftp://127.0.0.1:6969/put.exe
record tftp-netascii tftp -m netascii 127.0.0.1 6969 -c get notes.txt got

smtp=(--mail-from ann@example.org --mail-rcpt bob@example.org smtp://127.0.0.1:2525/client.example.org)
record smtp-nested fetch --user ann:$password -T nested.eml "${smtp[@]}"
record smtp-uuencode fetch --crlf -T uu.eml "${smtp[@]}"
record smtp-starttls fetch --ssl-reqd -T flat.eml "${smtp[@]}"
sed 's/acl_smtp_rcpt = discard/acl_smtp_rcpt = accept/' exim.conf >sender.conf
record smtp-bdat exim4 -C /mnt/sender.conf -odf -i -f ann@example.org bob@example.org <flat.eml

imap=imap://bob:$password@127.0.0.1/INBOX
record imap-append fetch -T flat.eml $imap
record imap-fetch fetch "$imap;UID=1"
record imap-section fetch "$imap;UID=1;SECTION=2"
record imap-slices python3 -c "
import imaplib
with imaplib.IMAP4('127.0.0.1') as box:
    box.login('bob', '$password')
    box.select()
    box.fetch('1', 'BODYSTRUCTURE')
    for start in range(0, 3000, 1000):
        box.fetch('1', f'BODY.PEEK[2]<{start}.1000>')"
record pop3 fetch pop3://bob:$password@127.0.0.1/ pop3://bob:$password@127.0.0.1/1

share() { smbclient --configfile smb.conf --netbiosname CLIENT --user nobody%$password //127.0.0.1/share "$@" 2>&1; }
both='get tool.exe got; put tool.exe copy.exe'
record smb3 share --send-buffer 700 --command "$both"
record smb2-netbios share --port 139 --max-protocol SMB2_10 --command "$both"
record smb1 share --max-protocol NT1 --command "$both"
record smb3-encrypted share --client-protection encrypt --command 'get notes.txt got'
