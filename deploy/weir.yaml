# The settings of weir's services, and of the weir commands that root runs.
# `sudo weir config` prints them all, and `sudo weir config check` tries them.
# After a change: sudo systemctl restart weir

log-dir: /var/log/weir

live:
  # What to capture on, such as [eth1]. For weir-inline, the two to forward between.
  interfaces: []

# The networks that the sensor guards. The default is the private IPv4 ranges.
#home-net: [10.0.0.0/8, "2001:db8::/32"]

# Signatures in Suricata's language: files, or folders of *.rules.
#rules:
#  files: [/etc/weir/rules]

# Lists of file hashes, downloaded every hour. Keys belong in /etc/weir/environment.
#hashes:
#  feeds:
#    - name: vendor
#      url: https://feeds.example.com/exports/{key}/full.csv.zip
#      key-env: VENDOR_KEY

# The NATS server of a fleet, for a sensor and for weir-worker.
#fleet:
#  url: tls://nats.example.com:4222
#  creds: /etc/weir/sensor.creds
