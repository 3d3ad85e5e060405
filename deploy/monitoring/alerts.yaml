# Prometheus alerting rules. They expect the sensors in a scrape job named weir.
groups:
  - name: weir
    rules:
      - alert: WeirDown
        expr: up{job="weir"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "weir on {{ $labels.instance }} does not answer."
      - alert: WeirNotScraped
        expr: absent(up{job="weir"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Prometheus has no target in the job named weir."
      - alert: WeirUnhealthy
        expr: weir_healthy == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "weir on {{ $labels.instance }} is stalled or shedding, or a link, detector or log is down."
      - alert: WeirLinkDown
        expr: weir_link_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.interface }} on {{ $labels.instance }} is down."
      - alert: WeirSeesNoTraffic
        expr: rate(weir_capture_packets_total[5m]) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "No packet reaches weir on {{ $labels.instance }}. Check the mirror port and the filter."
      - alert: WeirMissesPackets
        expr: |
          sum without (reason) (rate(weir_capture_drops_total[5m]))
            > 0.001 * rate(weir_capture_packets_total[5m])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "weir on {{ $labels.instance }} misses more than one packet in a thousand."
      - alert: WeirSheds
        expr: max_over_time(weir_shedding_level[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "weir on {{ $labels.instance }} leaves out detectors to keep up."
      - alert: WeirEvictsFlows
        expr: rate(weir_oddities_total{name="flow.evicted"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "weir on {{ $labels.instance }} ends flows early for lack of memory."
      - alert: WeirDetectorDown
        expr: weir_detector_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The detector {{ $labels.detector }} on {{ $labels.instance }} is down."
      - alert: WeirDetectorFails
        expr: increase(weir_detector_failures_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The detector {{ $labels.detector }} on {{ $labels.instance }} left subjects unjudged. See health.json."
      - alert: WeirLosesEvents
        expr: increase(weir_output_dropped_lines_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "weir on {{ $labels.instance }} cannot write its {{ $labels.log }} log."
      - alert: WeirReloadFailed
        expr: increase(weir_reloads_total{result="failed"}[2h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A reload on {{ $labels.instance }} failed within two hours, and left the old lists and rules in force."
      - alert: WeirCannotForward
        expr: rate(weir_inline_unsent_packets_total[5m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "weir on {{ $labels.instance }} loses packets that it has passed."
      - alert: WeirLostFleet
        expr: weir_fleet_connected == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "weir on {{ $labels.instance }} cannot reach NATS, so it judges alone and spools its events."
      - alert: WeirSpoolFull
        expr: increase(weir_fleet_dropped_lines_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "weir on {{ $labels.instance }} leaves lines out of the fleet's stream."
      - alert: WeirRefusesPublished
        expr: weir_fleet_items{state="failed"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "weir on {{ $labels.instance }} cannot use a published list, rule set or model."
