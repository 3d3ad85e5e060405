%YAML 1.1
---
# Suricata set to the job that weir does: HTTP, TLS, flow and file events, with every body's SHA-256.
# It runs no rules, and skips encrypted data.
outputs:
  - eve-log:
      enabled: true
      filename: eve.json
      community-id: true
      types: [{http: {extended: true}}, {files: {force-hash: [sha256]}}, tls, flow, alert]
app-layer:
  protocols:
    http:
      enabled: true
      libhtp: {default-config: {request-body-limit: 0, response-body-limit: 0}}
    tls: {enabled: true, encryption-handling: bypass}
# For -live: a thread on each core, each with a ring of about 64 MiB.
af-packet:
  - {interface: span0, threads: auto, cluster-id: 99, cluster-type: cluster_flow, use-mmap: true, tpacket-v3: true,
     ring-size: 40000, block-size: 1048576, checksum-checks: false}
stream:
  bypass: true
  checksum-validation: false
  midstream: true
  async-oneside: true
  memcap: 512mb
  reassembly: {depth: 0, memcap: 2gb}
flow: {memcap: 512mb}
max-pending-packets: 8192
logging: {default-log-level: error, outputs: [{console: {enabled: true}}]}
stats: {enabled: false}
unix-command: {enabled: false}
