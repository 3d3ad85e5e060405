# shellcheck shell=sh
# Makes the service's user and folders. It leaves alone what an administrator has changed since.
getent group weir >/dev/null || groupadd --system weir
getent passwd weir >/dev/null ||
	useradd --system --gid weir --home-dir /var/lib/weir --shell /usr/sbin/nologin --comment "weir sensor" weir
for folder in /var/lib/weir /var/log/weir; do
	[ -d "$folder" ] || install -d -m 750 -o weir -g weir "$folder"
done
# Settings may hold a feed's or a server's address with its password.
if [ "$(stat -c %G /etc/weir)" = root ]; then
	chgrp weir /etc/weir
	chmod 750 /etc/weir
fi
