%YAML 1.1
---
# For `go test ./sensor/match -suricata`, which checks the expected results against Suricata.
vars:
  address-groups: {HOME_NET: "[10.0.0.0/8]", EXTERNAL_NET: "!$HOME_NET"}
  port-groups: {HTTP_PORTS: "80"}
stats: {enabled: no}
outputs:
  - eve-log: {enabled: yes, filename: eve.json, types: [alert, {files: {force-hash: [md5, sha1, sha256]}}]}
stream: {midstream: true, checksum-validation: no}
app-layer:
  protocols:
    tls: {enabled: yes, ja3-fingerprints: yes, ja4-fingerprints: yes}
    dns: {udp: {enabled: yes, detection-ports: {dp: 53}}}
    http: {enabled: yes, libhtp: {default-config: {personality: IDS, request-body-limit: 0, response-body-limit: 0}}}
    ssh: {enabled: yes}
    smtp: {enabled: yes, mime: {decode-mime: yes, decode-base64: yes}}
