%YAML 1.1
---
# Suricata set to the job that weir does: HTTP, flow and file events, with every body's SHA-256.
# It runs no rules, writes no TLS events, and skips encrypted data.
outputs:
  - eve-log:
      enabled: true
      filename: eve.json
      community-id: true
      types: [{http: {extended: true}}, {files: {force-hash: [sha256]}}, flow, alert]
app-layer:
  protocols:
    http:
      enabled: true
      libhtp: {default-config: {request-body-limit: 0, response-body-limit: 0}}
    tls: {enabled: true, encryption-handling: bypass}
stream:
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
